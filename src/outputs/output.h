/* Outputs: everything that takes alerts out of the program, or serves its state. */
#ifndef SRC_OUTPUTS_OUTPUT_H
#define SRC_OUTPUTS_OUTPUT_H

#include "live/system/failure.h"
#include "src/util/json.h"

struct monitor;
struct session;

/*
 * Every output exists for the whole run, and does nothing unless monitor->config asks for it. None
 * may block. `output` is what open() returned. Members after close() are optional.
 */
struct output_kind {
	void *(*open)(struct monitor *monitor);
	/* Gives up what is left, and logs what was dropped. */
	void (*close)(void *output);
	/* Follows monitor->config, at the start and at each reload. */
	bool (*configure)(void *output, struct failure *failure);
	/*
	 * Takes an alert's record. `session` is NULL if it is about a URL. An output may add keys
	 * for those after it, and keep a reference. Under MONITOR_RECORDED it must not drop it.
	 */
	void (*deliver)(void *output, const struct session *session, json_t *record);
	void (*summarize)(void *output, const json_t *record);
	/* After each tick of a session, and with `ending` for the last time. */
	void (*advance)(void *output, const struct session *session, bool ending);
	/* How many records it has yet to get rid of. The program waits for 0 before it exits. */
	size_t (*backlog)(void *output);
};

extern const struct output_kind incident_output, print_output, hooks_output, socket_output,
	listen_output, alertmanager_output, systemd_output;

/* All of them together. Each call goes to every output, in the order of their table. */
struct outputs;

struct outputs *outputs_new(struct monitor *monitor);
void outputs_free(struct outputs *outputs);
bool outputs_configure(struct outputs *outputs, struct failure *failure);
void outputs_deliver(struct outputs *outputs, const struct session *session, json_t *record);
void outputs_summarize(struct outputs *outputs, const json_t *record);
void outputs_advance(struct outputs *outputs, const struct session *session, bool ending);
size_t outputs_backlog(struct outputs *outputs);

#endif
