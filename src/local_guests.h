/* The names of this machine's guests, kept in step with the vCPUs that its trace shows. */
#ifndef SRC_LOCAL_GUESTS_H
#define SRC_LOCAL_GUESTS_H

#include "providers/host.h"

struct local_guests;

struct local_guests *local_guests_new(void);
void local_guests_free(struct local_guests *guests);

/* Call it at each tick. Does nothing unless a vCPU has appeared or a lookup is due again. */
void local_guests_follow(struct local_guests *guests, const struct host *host);

/* NULL if it is not known. */
const char *local_guests_name(const struct local_guests *guests, int32_t pid);

#endif
