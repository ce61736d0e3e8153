/* One Alertmanager, and what it has yet to be told. Each member of a cluster has its own. */
#pragma once

#include "src/outputs/alertmanager/http_client.h"
#include "src/outputs/alertmanager/notice.h"
#include "src/outputs/output.h"

/* Alerts that are over before it has heard of them. The oldest of the mildest is dropped first. */
#define RECIPIENT_QUEUE_LIMIT 4096

struct recipient;

struct recipient *recipient_new(const struct output_context *context, struct http_client *client,
				const char *endpoint);

/* Counts and logs what was not delivered. */
void recipient_free(gpointer data);

const char *recipient_endpoint(const struct recipient *recipient);
gboolean recipient_is_at(gconstpointer recipient, gconstpointer endpoint);

/* Sends a notice that has fired, and again until it resolves. Takes a reference. */
void recipient_add(struct recipient *recipient, struct notice *notice);

/* Call it when one of its notices has been resolved. */
void recipient_take_resolution(struct recipient *recipient, const struct notice *notice);
/* Sends an earlier watcher's resolved notice, ahead of the rest. Takes a reference. */
void recipient_resume(struct recipient *recipient, struct notice *notice, bool has_heard);
/* As in struct output_kind. */
void recipient_hurry(struct recipient *recipient, bool hands_over);

/* How many notices are worth waiting for: none once it has been failing for a while. */
size_t recipient_backlog(const struct recipient *recipient);
