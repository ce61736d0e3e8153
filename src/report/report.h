/* Who lost time in a range, who took it, and where there is room. */
#pragma once

#include "src/report/inquiry.h"
#include "src/util/json.h"

/* Of the guests, the culprits and the hosts, text and the page show so many. JSON has them all. */
#define REPORT_WORST 12
#define REPORT_HOSTS 200

/* Call within a transaction. With `charted`, what is shown also has its `series` over time. */
json_t *report_make(struct journal *journal, const struct inquiry *inquiry, bool charted);
