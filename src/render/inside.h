/* What is known across the join of a guest's session and its host's, as JSON and in words. */
#pragma once

#include "src/rules/evidence.h"
#include "src/util/json.h"

/* Adds `guest_threads`, `guest_clock` and `guest_session`, which are null for NULL. */
void inside_put(json_t *object, const struct named_inside *inside);
/* "; in the guest, postgres (197) lost 3.9 s". Nothing for NULL, or if no thread lost any. */
void inside_add_words(GString *out, const struct named_inside *inside);
/* Which guest of which host a session was last in a range of its own time; or null. */
json_t *inside_json_hypervisor(const struct view *view, int64_t from, int64_t to);
