#include "live/inventory/nameplate.h"

#include "live/ctf/identity.h"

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

/* The last value of `key=` in [FIRST,]KEY=VALUE,..., for g_free(); or NULL. */
static char *find_value(const char *option, const char *key, bool may_be_first)
{
	char *value = NULL;

	for (const char *cursor = option; *cursor;) {
		const bool first = may_be_first && cursor == option;
		g_autofree char *item = take_item(&cursor);
		const bool keyed = g_str_has_prefix(item, key);

		if (keyed || (first && !strchr(item, '='))) {
			g_free(value);
			value = g_strdup(keyed ? item + strlen(key) : item);
		}
	}
	return value;
}

static void take_name(struct nameplate *nameplate, const char *option)
{
	g_autofree char *name = find_value(option, "guest=", true);

	if (name)
		g_strlcpy(nameplate->name, name, sizeof(nameplate->name));
}

static void take_uuid(struct nameplate *nameplate, const char *option, bool bare)
{
	g_autofree char *text = find_value(option, "uuid=", bare);
	uint64_t halves[2];

	if (!text)
		return;
	uuid_from_text(text, (uint8_t *) halves);
	nameplate->uuid_high = GUINT64_FROM_BE(halves[0]);
	nameplate->uuid_low = GUINT64_FROM_BE(halves[1]);
}

/* The value that `word` gives to a flag, which may have one dash or two; or NULL. */
static const char *value_for(const char *flag, const char *previous, const char *word)
{
	const size_t length = strlen(flag);

	if (!strcmp(previous, flag) || !strcmp(previous, flag + 1))
		return word;
	return !strncmp(word, flag, length) && word[length] == '=' ? word + length + 1 : NULL;
}

struct nameplate nameplate_parse(const char *command_line, size_t size)
{
	struct nameplate nameplate = { 0 };
	const char *previous = "", *id = "";
	const char *end, *value;

	/* A last argument with no terminator was cut short, and is left out. */
	for (const char *word = command_line;
	     (end = memchr(word, '\0', size - (size_t) (word - command_line))); word = end + 1) {
		if ((value = value_for("--name", previous, word)))
			take_name(&nameplate, value);
		else if ((value = value_for("--id", previous, word))) /* Firecracker */
			id = value;
		else if ((value = value_for("--uuid", previous, word)))
			take_uuid(&nameplate, value, true);
		else if ((value = value_for("--smbios", previous, word)) ||
			 (value = value_for("--platform", previous, word))) /* Cloud Hypervisor */
			take_uuid(&nameplate, value, false);
		previous = word;
	}
	if (!nameplate.name[0])
		g_strlcpy(nameplate.name, id, sizeof(nameplate.name));
	return nameplate;
}

bool nameplate_read(const char *proc, int32_t pid, int32_t tid, struct nameplate *nameplate)
{
	g_autofree char *path = g_strdup_printf("%s/%d/task/%d/cmdline", proc, pid, tid);
	g_autofree char *text = NULL;
	gsize size;

	if (!g_file_get_contents(path, &text, &size, NULL))
		return false;
	*nameplate = nameplate_parse(text, size);
	return true;
}

bool nameplate_host_is_local(const uint8_t boot_id[16])
{
	const struct boot_id ours = identity_of_this_boot();

	return boot_is_known(&ours) && !memcmp(ours.bytes, boot_id, sizeof(ours.bytes));
}
