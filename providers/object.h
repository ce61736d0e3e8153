/* A program or shared library, as a trace describes it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct object {
	uint64_t base; /* where it is loaded, as lttng-ust's `baddr` */
	uint64_t size;
	int64_t listed_at; /* when the trace last named it */
	bool position_independent;
	char *path;	  /* on the traced host */
	char *debug_link; /* the name of its separate debug file, or NULL */
	uint8_t build_id[64];
	size_t build_id_size; /* 0 if the trace gives none */
};
