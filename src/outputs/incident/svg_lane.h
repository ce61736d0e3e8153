/* The parts of the SVG picture that are drawn once for each track. Lengths are in pixels. */
#pragma once

#include "src/outputs/incident/timeline.h"

#define PLOT_LEFT 168
#define PLOT_RIGHT 924
#define PLOT_WIDTH (PLOT_RIGHT - PLOT_LEFT)
/* A generous guess at a character of ordinary text, since the reader chooses the font. */
#define LETTER_WIDTH 7

struct canvas {
	GString *out;
	const struct timeline *timeline;
	struct period period; /* what the plot spans */
	int coarseness;	      /* from 1; more makes a smaller file */
	unsigned roles;	      /* a bit for each that has been drawn */
	bool mixed;	      /* some column stands for several slices */
};

struct role_look {
	const char *fill, *ink; /* CSS classes: of a slice, and of a caption on it */
	const char *legend;
};

extern const struct role_look role_looks[ROLE_COUNT];

int canvas_x(const struct canvas *canvas, int64_t time);

/* Escapes the text, and shortens it to `columns`. */
void canvas_text(struct canvas *canvas, const char *classes, int x, int y, const char *text,
		 int columns);

/* Draws the track's slices across the plot. */
void canvas_lane(struct canvas *canvas, const struct track *track, int top, int height);
