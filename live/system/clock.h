/* This machine's clocks, as opposed to a trace's. */
#pragma once

#include <glib.h>
#include <stdint.h>

static inline int64_t clock_monotonic_ns(void)
{
	return g_get_monotonic_time() * 1000;
}

static inline double clock_monotonic_s(void)
{
	return (double) g_get_monotonic_time() / G_USEC_PER_SEC;
}

/* Since the epoch. */
static inline int64_t clock_wall_ns(void)
{
	return g_get_real_time() * 1000;
}
