#include "live/publish/product.h"

#include <glib.h>

/* What QEMU puts in the device tree of a guest that was given none. */
#define NIL_UUID "00000000-0000-0000-0000-000000000000"

char *product_read_uuid(const char *root)
{
	static const char *const places[] = { "sys/class/dmi/id/product_uuid",
					      "proc/device-tree/vm,uuid" };

	for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
		g_autofree char *path = g_build_filename(root, places[i], NULL);
		g_autofree char *text = NULL;

		if (g_file_get_contents(path, &text, NULL, NULL) &&
		    g_uuid_string_is_valid(g_strchomp(text)) && !g_str_equal(text, NIL_UUID))
			return g_ascii_strdown(text, -1);
	}
	return NULL;
}
