/* A viewing's domains: attaches them, and takes on the streams that the relay announces. */
#pragma once

#include "live/relay/viewing_state.h"

bool attaching_add(struct viewing *self, const struct relay_session *domain, bool from_start);
/* Attaches each of them again, on a new connection. */
void attaching_resume(struct viewing *self);

void attaching_take_attachment(struct viewing *self, struct relay_domain *domain,
			       const struct viewer_reply *reply);
void attaching_take_new_streams(struct viewing *self, struct relay_domain *domain,
				const struct viewer_reply *reply);
void attaching_take_detachment(struct viewing *self, struct relay_domain *domain);

/* Whether the streams that a merge must wait for are all known. */
bool attaching_knows_all_streams(const struct viewing *self);

/* Sends what is due. Returns when to call it again. */
int64_t attaching_pump(struct viewing *self);
