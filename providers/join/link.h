/* The sessions that may be joined, and the links from a guest's session to its host's. */
#pragma once

#include "providers/join/readings.h"

#define UUID_BYTES 16
/* Sessions that one guest of a host is linked to at once. */
#define VM_LINK_LIMIT 8

/* Why a session was tried against a guest, the weakest first. It has to fit in any case. */
enum grounds {
	GROUNDS_FIT,
	GROUNDS_UUID,
	GROUNDS_HAND,
};

/* One session. It may be a host, a guest or both. */
struct member {
	/* Its owner sets these. The texts are borrowed. */
	const struct sleeps *sleeps;
	const char *host_name, *session_name;
	uint8_t boot[UUID_BYTES];	   /* zeroes if it is not known */
	char product_uuid[UUID_TEXT_SIZE]; /* in lower case; empty if it is not known */
	const void *view;		   /* whatever its owner knows it by */

	uint64_t serial;
	bool was_guest;	   /* it has had a link to a host */
	GPtrArray *hosts;  /* struct link: it is their guest */
	GPtrArray *guests; /* struct link: it is their host. It owns them */
	GHashTable *by_vm; /* a GPtrArray of those for each struct guest */
};

struct link {
	struct member *guest, *host;
	enum grounds grounds;
	struct alignment alignment;
};

void member_init(struct member *member, uint64_t serial);
/* Frees its links, on both sides. */
void member_release(struct member *member);

static inline const struct model *member_model(const struct member *member)
{
	return member->sleeps->sched->model;
}

/* Whether it has ever had a vCPU. */
bool member_is_hypervisor(const struct member *member);
/* Whether the two trace one boot of one machine. */
bool members_are_one(const struct member *a, const struct member *b);

/* That of the session to the host's guest `vm`, or NULL. */
struct link *link_find(const struct member *guest, const struct member *host,
		       const struct guest *vm);
/* Finds or adds it. NULL at the limit. */
struct link *link_get(struct member *guest, struct member *host, const struct vm *vm);
/* Frees the host's links that cover no time any more. */
void links_prune(struct member *host);

/*
 * Walk the links that hold for some of a range, from `*cursor` at 0 and until NULL. A link that
 * another contradicts on grounds as good holds for none, and of two that say the same only the
 * first does. The range is on the member's own clock.
 */
const struct link *links_next_of_vm(const struct member *host, const struct guest *vm, int64_t from,
				    int64_t to, guint *cursor);
const struct link *links_next_of_guest(const struct member *guest, int64_t from, int64_t to,
				       guint *cursor);
/* Whether the marks have lately borne out some link of that guest, which may be NULL. */
bool links_are_confirmed(const struct member *host, const struct guest *vm);
/* Whether another link contradicts it at some time, on grounds as good. */
bool link_is_contested(const struct link *link);

/* As in records. */
const char *grounds_name(enum grounds grounds);
