/* Folders that schedwatch made for itself. */
#ifndef LIVE_SYSTEM_TREE_H
#define LIVE_SYSTEM_TREE_H

/* Deletes as much as it can of `path` and what is in it. Follows no link. */
void tree_remove(const char *path);

#endif
