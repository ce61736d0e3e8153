/* Which machine this is, as its firmware or its hypervisor says. */
#pragma once

/*
 * Its UUID in lower case, for g_free(); or NULL if it has none that can be read. `root` is the
 * folder that holds sys and proc.
 */
char *product_read_uuid(const char *root);
