/* The views. Each adds its rows to a page, and pins those that head its list. */
#pragma once

#include "src/top/overview.h"
#include "src/top/page.h"

struct view_input {
	const struct overview *overview;
	const json_t *session; /* the chosen one */
	int height;	       /* the lines that the page is shown in */
};

/* One row for each session, right after the pinned ones. */
void view_hosts(struct page *page, const struct view_input *input);

/* These are of the chosen session. */
void view_guests(struct page *page, const struct view_input *input);
void view_cpus(struct page *page, const struct view_input *input);
void view_alerts(struct page *page, const struct view_input *input);

/* In the view of the guests, for a host that has none. */
void view_containers(struct page *page, const struct view_input *input);

/* The CPUs in at most that many rows, for the view of the guests. */
void view_cpus_in_brief(struct page *page, const json_t *session, int row_limit);

/* Stops once the page has that many rows, and says how many sources that leaves. */
void view_source_troubles(struct page *page, const json_t *sources, guint row_limit);
