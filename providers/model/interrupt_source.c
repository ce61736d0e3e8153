#include "providers/model/interrupt_source.h"

#include <fnmatch.h>

#define HANDLER_NAME_LIMIT 64

/* By the kernel's numbers, and then one for any other number. */
static const struct {
	const char *name;
	enum interrupt_purpose purpose;
} softirqs[] = {
	{ "HI", PURPOSE_DEVICE },      { "TIMER", PURPOSE_TIMER },  { "NET_TX", PURPOSE_NETWORK },
	{ "NET_RX", PURPOSE_NETWORK }, { "BLOCK", PURPOSE_DISK },   { "IRQ_POLL", PURPOSE_DISK },
	{ "TASKLET", PURPOSE_DEVICE }, { "SCHED", PURPOSE_KERNEL }, { "HRTIMER", PURPOSE_TIMER },
	{ "RCU", PURPOSE_KERNEL },     { "other", PURPOSE_KERNEL },
};

enum {
	FIRST_SOFTIRQ = 1,
	FIRST_VECTOR = FIRST_SOFTIRQ + G_N_ELEMENTS(softirqs),
	OTHER_HANDLERS = FIRST_VECTOR + VECTOR_COUNT,
};

/* Globs of the names that drivers give their handlers, with spaces between. */
static const struct {
	enum interrupt_purpose purpose;
	const char *globs;
} handlers[] = {
	{ PURPOSE_TIMER, "timer *[-_]timer timer[0-9]* hpet* twd" },
	{ PURPOSE_DISK, "nvme* virtio*-req* ahci* ata_* [ps]ata_* *scsi* mpt[0-9]sas* megasas* "
			"mpi3mr* smartpqi* hpsa* aacraid qla[0-9]* lpfc* hisi_sas* mmc[0-9]* "
			"ufshcd* blkif*" },
	{ PURPOSE_NETWORK,
	  "eth[0-9]* en[opsxP][0-9]* ena-* wlan[0-9]* wl[opsx][0-9]* iwlwifi* "
	  "ath[0-9]* mlx[45]* i40e* iavf* ice-* bnxt* *-[Tt]x[Rr]x-* *-[rt]x-[0-9]* "
	  "virtio*-input.* virtio*-output.*" },
};

static enum interrupt_purpose purpose_of_handler(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(handlers); i++) {
		g_auto(GStrv) globs = g_strsplit(handlers[i].globs, " ", 0);

		for (char **glob = globs; *glob; glob++)
			if (!fnmatch(*glob, name, 0))
				return handlers[i].purpose;
	}
	return PURPOSE_DEVICE;
}

static source_id add(struct interrupt_sources *sources, enum interrupt_kind kind,
		     enum interrupt_purpose purpose, const char *name)
{
	const struct interrupt_source source = { kind, purpose, g_strdup(name) };

	g_array_append_val(sources->all, source);
	return (source_id) (sources->all->len - 1);
}

void interrupt_sources_init(struct interrupt_sources *sources)
{
	*sources = (struct interrupt_sources){
		.all = g_array_new(FALSE, FALSE, sizeof(struct interrupt_source)),
		.by_name = g_hash_table_new(g_str_hash, g_str_equal),
	};
	add(sources, INTERRUPT_IRQ, PURPOSE_KERNEL, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(softirqs); i++)
		add(sources, INTERRUPT_SOFTIRQ, softirqs[i].purpose, softirqs[i].name);
	for (int i = 0; i < VECTOR_COUNT; i++)
		add(sources, INTERRUPT_VECTOR,
		    i == VECTOR_LOCAL_TIMER ? PURPOSE_TIMER : PURPOSE_KERNEL, vector_names[i]);
	add(sources, INTERRUPT_IRQ, PURPOSE_DEVICE, "other");
}

void interrupt_sources_release(struct interrupt_sources *sources)
{
	for (guint id = 0; id < sources->all->len; id++)
		g_free(source_at(sources, (source_id) id)->name);
	g_array_unref(sources->all);
	g_hash_table_unref(sources->by_name);
}

source_id source_of_softirq(int32_t number)
{
	return (source_id) (FIRST_SOFTIRQ + MIN((uint32_t) number, G_N_ELEMENTS(softirqs) - 1));
}

source_id source_of_vector(enum interrupt_vector vector)
{
	return (source_id) (FIRST_VECTOR + MIN(vector, VECTOR_COUNT - 1));
}

source_id source_of_handler(struct interrupt_sources *sources, const char *name, int32_t number)
{
	char key[HANDLER_NAME_LIMIT];

	if (*name)
		g_strlcpy(key, name, sizeof(key));
	else
		g_snprintf(key, sizeof(key), "irq %d", number);

	source_id id = (source_id) GPOINTER_TO_UINT(g_hash_table_lookup(sources->by_name, key));

	if (id)
		return id;
	if (sources->all->len == INTERRUPT_SOURCE_LIMIT) {
		sources->refused++;
		return OTHER_HANDLERS;
	}
	id = add(sources, INTERRUPT_IRQ, purpose_of_handler(key), key);
	g_hash_table_insert(sources->by_name, source_at(sources, id)->name, GUINT_TO_POINTER(id));
	return id;
}

const char *interrupt_kind_name(enum interrupt_kind kind)
{
	static const char *const names[INTERRUPT_KIND_COUNT] = { "softirq", "irq", "vector" };

	return names[kind];
}
