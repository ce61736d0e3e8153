/* What a watcher tells systemd. These do nothing unless that is listening. */
#pragma once

/* Call it before the others. */
void systemd_connect(void);
void systemd_tell(const char *message);
/* How long the watcher may go without a word; 0 if there is no limit. */
double systemd_watchdog_s(void);
