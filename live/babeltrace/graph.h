/* A libbabeltrace2 graph of CTF sources, whose only sink is the caller. Nothing here is freed. */
#pragma once

#include "live/babeltrace/outbox.h"

#include <babeltrace2/babeltrace.h>

struct graph;

/* For sources of one class of the ctf plugin. Fails through `outbox` if that is not installed. */
struct graph *graph_new(const char *source_class, struct outbox *outbox);

/* Parameters whose `inputs` is an empty array, and the way to fill that. */
bt_value *graph_parameters_new(void);
void graph_parameters_add_input(bt_value *parameters, const char *input);

/* Asks the source class. NULL if it has no answer; otherwise for bt_value_put_ref(). */
const bt_value *graph_query(const struct graph *graph, const char *object,
			    const bt_value *parameters);

/* These return false with libbabeltrace2's error set. */
bool graph_add_source(struct graph *graph, const bt_value *parameters);
/* Calls `read` once, with an iterator for each port of each source, if there are any. */
bool graph_run(struct graph *graph,
	       void (*read)(void *context, bt_message_iterator *const *iterators, size_t count),
	       void *context);

struct graph_error {
	char *cause; /* the root cause, as a clause without addresses or other details */
	char *stack; /* every cause in full, to be searched and not shown */
};

/* Takes libbabeltrace2's error. */
struct graph_error graph_take_error(void);
