/* The incident folder: the names of its files, and how they come and go. */
#ifndef SRC_OUTPUTS_INCIDENT_FOLDER_H
#define SRC_OUTPUTS_INCIDENT_FOLDER_H

#include "live/system/failure.h"
#include "src/util/json.h"

#define INCIDENT_SVG ".svg"
#define INCIDENT_TRACE ".json"

/* Creates the folder if need be. Returns its absolute path for g_free(), or NULL if it won't do. */
char *folder_prepare(const char *path, struct failure *failure);

/* The path that an alert's files have before their suffixes, for g_free(). */
char *folder_stem(const char *folder, const json_t *record);

/* These two block, so they are not for the loop. */

/* Removes the oldest incidents other than `stem`, until there are no more than `count` with it. */
void folder_make_room(const char *stem, size_t count);

/* Creates or replaces the file in one step. Returns 0 or an errno. */
int folder_write(const char *stem, const char *suffix, const GString *text);

#endif
