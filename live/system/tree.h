/* Folders that schedwatch made for itself. */
#pragma once

/* Deletes as much as it can of `path` and what is in it. Follows no link. */
void tree_remove(const char *path);
