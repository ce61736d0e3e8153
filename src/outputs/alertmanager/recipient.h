/* One Alertmanager, and what it has yet to be told. Each member of a cluster has its own. */
#pragma once

#include "src/outputs/alertmanager/http_client.h"
#include "src/outputs/alertmanager/notice.h"
#include "src/util/runtime.h"

/* Resolved alerts that wait for it; the oldest is dropped first. A firing one never is. */
#define RECIPIENT_QUEUE_LIMIT 4096

struct recipient;

struct recipient *recipient_new(struct runtime *runtime, struct http_client *client,
				const char *endpoint);

/* Counts and logs what was not delivered. */
void recipient_free(gpointer data);

gboolean recipient_is_at(gconstpointer recipient, gconstpointer endpoint);

/* Sends a notice that has fired, and again until it resolves. Takes a reference. */
void recipient_add(struct recipient *recipient, struct notice *notice);

/* Call it each time that one of its notices has been resolved. */
void recipient_count_resolution(struct recipient *recipient);

/* How many notices are worth waiting for: none once it has been failing for a while. */
size_t recipient_backlog(const struct recipient *recipient);
