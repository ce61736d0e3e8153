/* Little-endian integers at any alignment. Callers check the bounds. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t load_le32(const void *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return GUINT32_FROM_LE(value);
}

static inline uint64_t load_le64(const void *bytes)
{
	uint64_t value;

	memcpy(&value, bytes, sizeof(value));
	return GUINT64_FROM_LE(value);
}
