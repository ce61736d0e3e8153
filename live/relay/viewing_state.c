#include "live/relay/viewing_state.h"

void viewing_ask(struct viewing *self, enum viewer_command command, uint64_t id, void *owner)
{
	self->link.send(self->link.context,
			&(struct viewer_request){ .command = command, .id = id, .owner = owner });
}

void viewing_finish(struct viewing *self, enum source_end end, const char *what, const char *remedy)
{
	if (self->over)
		return;
	self->over = true;
	self->end = end;
	failure_set(&self->failure, "%s %s; %s", self->title, what, remedy);
}

void viewing_give_up_resuming(struct viewing *self, const char *why)
{
	viewing_finish(self, SOURCE_BROKEN, why, "it has to be attached anew");
}
