/* A hint for the loops that every event goes through. */
#pragma once

/* G_UNLIKELY() means one in ten, so after a few of those the usual way no longer looks it. */
#define SELDOM(condition) __builtin_expect_with_probability(!!(condition), 1, 0.001)
