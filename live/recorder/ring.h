/* The probes' rings, as their reader has them mapped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Positions only grow. A record lies whole at `data + (position & mask)`, even past the end. */
struct ring {
	const uint64_t *head; /* the writer's. NULL if there is no such ring */
	uint64_t *tail;	      /* the reader's */
	const uint8_t *data;
	uint64_t mask;
	bool framed; /* each record follows the header of a BPF ring buffer */
};

#define RINGS_PER_CPU 2

struct cpu_rings {
	struct ring rings[RINGS_PER_CPU];
	const uint64_t *lost; /* records that did not fit */
};
