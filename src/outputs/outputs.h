/* All the outputs together. Each call goes to every one, in the order of their table. */
#pragma once

#include "src/outputs/output.h"

struct outputs;

/* Adds each output's struct option_group. */
void outputs_list_options(GPtrArray *groups);

/* With a NULL context there are none, for a run whose state is only asked about. */
struct outputs *outputs_new(struct output_context *context);
void outputs_free(struct outputs *outputs);
/* A dry run leaves out the journal, and every output that acts on the world. */
bool outputs_configure(struct outputs *outputs, const struct settings *settings, bool dry_run,
		       struct failure *failure);

struct alert_sink outputs_sink(struct outputs *outputs);
void outputs_advance(struct outputs *outputs, const struct view *view);
void outputs_session_ending(struct outputs *outputs, const struct view *view);
void outputs_session_ended(struct outputs *outputs, const struct view *view);
size_t outputs_backlog(const struct outputs *outputs);
bool outputs_read_history(const struct outputs *outputs);

/* Whether there is a journal that the next watcher will find this one's alerts in. */
bool outputs_can_hand_over(const struct outputs *outputs);
/* As in struct output_kind. */
void outputs_hurry(struct outputs *outputs, bool hands_over);
size_t outputs_owed(const struct outputs *outputs);
