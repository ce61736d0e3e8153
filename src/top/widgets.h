/* The pieces that several of the views show. */
#pragma once

#include "src/top/overview.h"
#include "src/top/page.h"
#include "src/util/units.h"

#define STEAL_WIDTH 7

/* In at most five characters: 7253, 12.3k, 148k, 1.5M. A dash if it is not a number. */
struct short_text count_text(const json_t *count);

/* These add a cell to the current row. */
void widget_steal(struct page *page, const json_t *subject);
void widget_trend(struct page *page, const struct trend *trend, int width);
void widget_culprit(struct page *page, const json_t *subject);

/* These add whole rows. A scope is a session or a source. */
void widget_alert(struct page *page, const json_t *scope, const json_t *alert);
void widget_health(struct page *page, const json_t *session);

/* What is wrong with the scope, unless one of its alerts says so already. */
void widget_problem(struct page *page, const json_t *scope);

/* The session's blind spots in at most that many rows. A cut points to the view of the alerts. */
void widget_blind_spots(struct page *page, const json_t *session, int row_limit);
