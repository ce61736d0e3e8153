/* What `log` and `report` share: their flags, and the journal and the range that these name. */
#pragma once

#include "src/report/inquiry.h"
#include "src/util/cli.h"

#define READING_FOLDER "/var/lib/schedwatch"

struct reading {
	const struct cli_option *options;
	const char *from, *to, *at, *format, *output; /* as typed, or NULL */
	struct inquiry inquiry;
	struct journal *journal;
	int64_t first, last; /* what that holds */
};

/* The `take` of such a command. Each of its options is named as a member above, or a selector is.
 */
bool reading_take(void *context, size_t index, const char *value, struct failure *failure);

/* Logs why, unless it returns STATUS_OK. Either way, `reading` is then to be cleared. */
enum exit_status reading_open(struct reading *reading, const struct cli_command *command, int argc,
			      char **argv);
void reading_clear(struct reading *reading);
typedef struct reading journal_reading;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(journal_reading, reading_clear)

/* Says what the journal does hold, after an empty answer. */
void reading_explain(const struct reading *reading, const char *lacking);
