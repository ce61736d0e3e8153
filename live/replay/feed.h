/*
 * The traced host's side of the relay protocol, in the layout of LTTng 2.11 and later.
 *
 * The first failure sticks, and turns every later call into nothing: check feed_is_healthy()
 * in loops, and feed_close() for the outcome.
 */
#pragma once

#include "live/relay/url.h"
#include "live/replay/tape.h"

struct feed;

/* Owned by the feed. */
struct feed_stream;

/* Once `stop_fd` is readable, a slow relay is not waited for. It may be -1. Never NULL. */
struct feed *feed_connect(const struct relay_address *control, uint16_t data_port, int stop_fd);

/* Returns the id that the relay lists it under. */
uint64_t feed_create_session(struct feed *feed, const char *host, const char *name,
			     uint32_t live_timer_us, bool is_ctf_2);

/* First the traces, then their streams, then feed_publish(). */
void feed_add_trace(struct feed *feed, const struct tape_trace *trace);
struct feed_stream *feed_add_stream(struct feed *feed, const struct tape_stream *stream);
void feed_publish(struct feed *feed);

void feed_packet(struct feed *feed, struct feed_stream *stream, const struct tape_packet *packet);

/* Promises that the stream has nothing before `cycles`. The relay may ignore it, so repeat it. */
void feed_beacon(struct feed *feed, const struct feed_stream *stream, uint64_t cycles);

bool feed_is_healthy(const struct feed *feed);

/* Ends the session as `lttng destroy` does, so that a viewer can still read it all, and frees. */
bool feed_close(struct feed *feed, struct failure *failure);
