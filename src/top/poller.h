/* Asks a watcher one question over and over, from a thread, so that a frozen one stops no key. */
#ifndef SRC_TOP_POLLER_H
#define SRC_TOP_POLLER_H

#include "live/system/failure.h"
#include "src/util/json.h"

struct poller;

struct poller_news {
	json_t *answer; /* the taker's; NULL if the attempt failed */
	struct failure failure;
};

/* `path` is as for socket_ask(). Copies what it is given. */
struct poller *poller_open(const char *path, const json_t *request, int64_t interval_ns);

/* Returns at once. A question that is stuck ends with the process. */
void poller_close(struct poller *poller);

/* Takes the latest attempt's outcome, waiting that long for one. False if there is none. */
bool poller_take(struct poller *poller, int64_t wait_ns, struct poller_news *news);

/* How long the question under way has gone unanswered; 0 if there is none. */
int64_t poller_waited_ns(struct poller *poller);

#endif
