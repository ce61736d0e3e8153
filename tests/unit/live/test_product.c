#include "live/publish/product.h"
#include "live/system/tree.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define DMI "sys/class/dmi/id/product_uuid"
#define DEVICE_TREE "proc/device-tree/vm,uuid"
#define ONE "3b1f6a52-7c0e-4d19-9a64-52e8c1d07f33"
#define ANOTHER "0a0b0c0d-1111-4222-8333-444455556666"

static int make_root(void **state)
{
	*state = g_dir_make_tmp("product-XXXXXX", NULL);
	return !*state;
}

static int remove_root(void **state)
{
	tree_remove(*state);
	g_free(*state);
	return 0;
}

/* Sysfs ends its text with a newline, and the device tree with a zero byte. */
static void put(const char *root, const char *place, const char *uuid)
{
	g_autofree char *path = g_build_filename(root, place, NULL);
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *text = g_strconcat(uuid, strcmp(place, DMI) ? "" : "\n", NULL);

	assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
	assert_true(g_file_set_contents(path, text, (gssize) strlen(uuid) + 1, NULL));
}

static void expect_uuid(const char *root, const char *expected)
{
	g_autofree char *uuid = product_read_uuid(root);

	assert_string_equal(uuid ? uuid : "none", expected);
}

static void the_firmware_comes_before_the_device_tree(void **state)
{
	put(*state, DEVICE_TREE, ANOTHER);
	expect_uuid(*state, ANOTHER);
	put(*state, DMI, "3B1F6A52-7C0E-4D19-9A64-52E8C1D07F33");
	expect_uuid(*state, ONE);
}

static void a_machine_may_have_none(void **state)
{
	expect_uuid(*state, "none");
	put(*state, DMI, "Not Settable");
	put(*state, DEVICE_TREE, "00000000-0000-0000-0000-000000000000");
	expect_uuid(*state, "none");
}

#define root_test(function) cmocka_unit_test_setup_teardown(function, make_root, remove_root)

int main(void)
{
	const struct CMUnitTest tests[] = {
		root_test(the_firmware_comes_before_the_device_tree),
		root_test(a_machine_may_have_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
