#include "live/ctf/identity.h"

#include "live/ctf/parser.h"

#include <string.h>

static void copy_text(char *to, const char *text, size_t size)
{
	g_strlcpy(to, text ? text : "", size);
}

void identity_read(const char *directory, struct identity *identity)
{
	struct failure ignored; /* reading the trace reports it */
	struct metadata metadata;
	struct parser parser;

	metadata_init(&metadata);
	metadata.outline = true;
	parser_init(&parser);
	envelope_read(directory, parser.unparsed, &ignored);
	*identity = (struct identity){ .length = parser.unparsed->len };
	parser_run(&parser, &metadata, &ignored);

	memcpy(identity->uuid, metadata.uuid, sizeof(identity->uuid));
	copy_text(identity->host, metadata.host, sizeof(identity->host));
	copy_text(identity->name, metadata.session, sizeof(identity->name));
	copy_text(identity->created, metadata.environment.trace_creation_datetime,
		  sizeof(identity->created));
	copy_text(identity->domain, metadata.environment.domain, sizeof(identity->domain));
	identity->clock = metadata.clock;
	identity->is_own = metadata.environment.schedwatch_version != NULL;
	identity->is_inventory = environment_is_inventory(&metadata.environment);
	identity->is_ctf_2 = parser.ctf2;
	parser_clear(&parser);
	metadata_clear(&metadata);
}

struct boot_id identity_of_this_boot(void)
{
	g_autofree char *text = NULL;
	struct boot_id boot = { 0 };

	if (g_file_get_contents("/proc/sys/kernel/random/boot_id", &text, NULL, NULL))
		uuid_from_text(g_strchomp(text), boot.bytes);
	return boot;
}

bool identity_is_inventory_stream(const struct identity *identity, const char *name)
{
	return identity->is_own && g_str_has_prefix(name, HOST_STREAM);
}

bool identity_same_trace(const struct identity *a, const struct identity *b)
{
	static const uint8_t none[sizeof(a->uuid)];

	return !memcmp(a->uuid, b->uuid, sizeof(none)) && memcmp(a->uuid, none, sizeof(none)) != 0;
}

size_t *identity_find_leaders(char *const *directories, size_t count)
{
	struct identity *all = g_new(struct identity, count);
	size_t *leaders = g_new(size_t, count);

	for (size_t i = 0; i < count; i++)
		identity_read(directories[i], &all[i]);
	for (size_t i = 0; i < count; i++) {
		leaders[i] = i;
		for (size_t j = count; j--;)
			if (identity_same_trace(&all[j], &all[i]) &&
			    all[j].length >= all[leaders[i]].length)
				leaders[i] = j;
	}
	g_free(all);
	return leaders;
}
