/* JSON as every record and answer writes and reads it. A json_t that is returned is the caller's.
 */
#pragma once

#include "providers/comm.h"

#include <glib.h>
#include <jansson.h>

#define RECORD_VERSION 1

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Bad UTF-8 becomes U+FFFD. NULL becomes null. */
json_t *json_text(const char *text);

/* An empty name, and ID_UNKNOWN, become null. */
json_t *json_comm(struct comm comm);
json_t *json_id(int32_t id);

json_t *json_time(int64_t time);

/* Rounded to one decimal, and an integer if it is whole. */
json_t *json_rounded(double value);

/* Sets a member, and takes the reference. */
static inline void json_put(json_t *object, const char *key, json_t *value)
{
	json_object_set_new(object, key, value);
}

static inline void json_put_count(json_t *object, const char *key, uint64_t count)
{
	json_put(object, key, json_integer((json_int_t) count));
}

/* The member if it is a string, otherwise `fallback`. */
const char *json_get_text(const json_t *object, const char *key, const char *fallback);

/* The member if it is an integer, otherwise `fallback`. */
int64_t json_get_integer(const json_t *object, const char *key, int64_t fallback);

/* The member if it is a time as json_time() writes it, otherwise `fallback`. */
int64_t json_get_time(const json_t *object, const char *key, int64_t fallback);

/* One line of ASCII with its newline, for g_free(). */
char *json_line(const json_t *value);
