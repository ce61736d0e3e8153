#include "live/tracer/guest.h"

#include "live/ctf/metadata.h"

#include <glib.h>
#include <string.h>

/* Takes one item of a QEMU option, in which a doubled comma stands for a comma. */
static char *take_item(const char **cursor)
{
	GString *item = g_string_new(NULL);
	const char *at = *cursor;

	for (; *at && (at[0] != ',' || at[1] == ','); at += *at == ',' ? 2 : 1)
		g_string_append_c(item, *at);
	*cursor = *at ? at + 1 : at;
	return g_string_free(item, FALSE);
}

static void replace_name(char **name, const char *text)
{
	g_free(*name);
	*name = text[0] ? g_strdup(text) : NULL;
}

/* [guest=]NAME[,process=TITLE][,debug-threads=on], where only the first key may be left out. */
static void parse_name_option(const char *value, char **name)
{
	for (const char *cursor = value; *cursor;) {
		const bool first = cursor == value;
		g_autofree char *item = take_item(&cursor);

		if (g_str_has_prefix(item, "guest="))
			replace_name(name, item + strlen("guest="));
		else if (first && !strchr(item, '='))
			replace_name(name, item);
	}
}

char *guest_name_parse(const char *command_line, size_t size)
{
	g_autofree char *id = NULL;
	char *name = NULL;
	const char *previous = "";
	const char *end;

	/* A last argument with no terminator was cut short, and is left out. */
	for (const char *word = command_line;
	     (end = memchr(word, '\0', size - (size_t) (word - command_line))); word = end + 1) {
		if (!strcmp(previous, "-name") || !strcmp(previous, "--name"))
			parse_name_option(word, &name);
		else if (!strcmp(previous, "--id"))
			replace_name(&id, word);
		else if (g_str_has_prefix(word, "--id="))
			replace_name(&id, word + strlen("--id="));
		previous = word;
	}
	return name ? name : g_steal_pointer(&id);
}

char *guest_name_read(int32_t pid, int32_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/cmdline", pid, tid);
	g_autofree char *text = NULL;
	gsize size;

	return g_file_get_contents(path, &text, &size, NULL) ? guest_name_parse(text, size) : NULL;
}

bool guest_host_is_local(const uint8_t boot_id[16])
{
	g_autofree char *text = NULL;
	uint8_t ours[16];

	if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &text, NULL, NULL))
		return false;
	uuid_from_text(g_strchomp(text), ours);
	return !memcmp(ours, boot_id, sizeof(ours));
}
