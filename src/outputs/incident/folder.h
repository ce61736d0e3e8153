/* The incident folder: the names of its files, and how they come and go. */
#pragma once

#include "src/alerts/record.h"

/* Creates the folder if need be. Returns its absolute path for g_free(), or NULL if it won't do. */
char *folder_prepare(const char *path, struct failure *failure);

/* The path that an alert's files have before their suffixes, for g_free(). */
char *folder_stem(const char *folder, const struct record *record);

/* Removes the oldest incidents other than `stem`, until `count` are left with it. Blocks. */
void folder_make_room(const char *stem, size_t count);
