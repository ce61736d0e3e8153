/*
 * What live/reader.c dispatches to. A backend keeps every promise of live/reader.h, and may be
 * closed from its sink's `ended`.
 */
#ifndef LIVE_BACKEND_H
#define LIVE_BACKEND_H

#include "live/reader.h"

/* The first member of each backend's own state. */
struct backend {
	const struct backend_operations *operations;
	bool unsupported; /* it ended on a format that the other backend may be able to read */
};

/* A native backend gives the loop back after this many microseconds, and one more batch. */
#define NATIVE_TURN_US 2000

/* Each is the reader_*() function of the same name. One that does not apply may be NULL. */
struct backend_operations {
	bool (*add_domain)(struct backend *backend, const struct relay_session *domain);
	void (*pause)(struct backend *backend, bool paused);
	double (*progress)(const struct backend *backend);
	void (*close)(struct backend *backend);
};

/* These copy what they need of their arguments, and never return NULL. */

struct backend *native_open_recording(struct ev_loop *loop, const struct recording *recording,
				      const struct reader_options *options,
				      const struct source_sink *sink);
struct backend *native_open_live(struct ev_loop *loop, const struct relay_address *relay,
				 const struct relay_session *domains, size_t domain_count,
				 const struct reader_options *options,
				 const struct source_sink *sink);

struct backend *babeltrace_open_recording(struct ev_loop *loop, const struct recording *recording,
					  const struct reader_options *options,
					  const struct source_sink *sink);
struct backend *babeltrace_open_live(struct ev_loop *loop, const struct relay_address *relay,
				     const struct relay_session *domains, size_t domain_count,
				     const struct reader_options *options,
				     const struct source_sink *sink);

#endif
