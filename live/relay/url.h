/* net://RELAY[:PORT][/host/HOST/SESSION]: which sessions of which relay. */
#pragma once

#include "live/source.h"

#include <stdint.h>

#define RELAY_CONTROL_PORT 5342
#define RELAY_DATA_PORT 5343
#define RELAY_LIVE_PORT 5344
/* From version 2.15 on, both of a relay's protocols tell a session's format, and allow CTF 2. */
#define RELAY_CTF_2_MINOR 15

struct relay_address {
	char name[256]; /* a host name, or an IPv4 or IPv6 address without brackets */
	uint16_t port;
};

/* As the relay lists it: the kernel and user-space domains of one session are two entries. */
struct relay_session {
	uint64_t id;
	uint32_t live_timer_us; /* 0 if the session is not live */
	uint32_t viewers;
	uint32_t streams;
	char host[HOST_NAME_SIZE];
	char name[SESSION_NAME_SIZE];
	bool is_ctf_2;
	double round_trip; /* to the relay that lists it, in seconds; the shortest so far */
};

struct live_url {
	struct relay_address relay;
	char host[HOST_NAME_SIZE];	 /* a glob; "*" if the URL has no path */
	char session[SESSION_NAME_SIZE]; /* likewise */
};

bool url_parse(const char *text, struct live_url *url, struct failure *failure);

/* Parses net://RELAY[:CONTROL[:DATA]], the traced host's side, as `lttng create` takes it. */
bool url_parse_feed(const char *text, struct relay_address *control, uint16_t *data_port,
		    struct failure *failure);

bool url_matches(const struct live_url *url, const char *host, const char *session);

/* Whether the URL names one session, with no glob. */
bool url_is_exact(const struct live_url *url);

/* The URL of a session, or of the relay if `host` is NULL. Free it with g_free(). */
char *url_format(const struct relay_address *relay, const char *host, const char *session);
