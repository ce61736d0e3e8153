#include "src/util/kernel_symbols.h"

#include "live/system/clock.h"
#include "live/system/worker.h"
#include "providers/event.h"
#include "src/util/log.h"
#include "src/util/sysroot.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

#define SYMBOL_LIMIT (1 << 20)
#define NAMES_LIMIT (64 << 20) /* bytes */
#define LINE_LIMIT 1024
/* The file has no sizes. An address further than this into a function is in none. */
#define FUNCTION_SIZE_LIMIT (128 << 10)
#define STALE_NS (600 * NS_PER_S)
/* The first look-up waits this long for a reading that is under way. */
#define PATIENCE_NS (50 * NS_PER_MS)

struct symbol {
	uint64_t address;
	uint32_t name; /* its offset */
};

struct reading {
	struct job job;
	struct kernel_symbols *owner;
	char *root;
	GArray *table; /* struct symbol, by address */
	GString *names;
	int error;
	bool hidden; /* some address is 0, as the kernel shows them to most users */
};

struct kernel_symbols {
	char *root;
	struct ev_loop *loop;
	struct worker *worker; /* while a reading is under way */
	int64_t read_at;       /* when the last one began, or 0 */
	bool waited, warned;
	GArray *table; /* NULL until one has ended */
	GString *names;
};

static gint compare_symbols(gconstpointer a, gconstpointer b)
{
	const struct symbol *left = a, *right = b;

	return (left->address > right->address) - (left->address < right->address);
}

/* A line is "ADDRESS TYPE NAME", and then perhaps a module. */
static void take_line(struct reading *reading, const char *line)
{
	char *rest;
	const struct symbol symbol = { g_ascii_strtoull(line, &rest, 16),
				       (uint32_t) reading->names->len };
	const char *type = rest + strspn(rest, " \t");

	if (rest == line || !*type || !strchr("tTwW", *type) || !g_ascii_isspace(type[1]))
		return;

	const char *name = type + 1 + strspn(type + 1, " \t");

	reading->hidden |= !symbol.address;
	/* Each function has such padding before it, where nothing returns to. */
	if (!symbol.address || g_str_has_prefix(name, "__pfx_"))
		return;
	g_string_append_len(reading->names, name, (gssize) strcspn(name, " \t\r\n"));
	g_string_append_c(reading->names, '\0');
	g_array_append_val(reading->table, symbol);
}

static void run_reading(struct job *job)
{
	struct reading *reading = (struct reading *) job;
	const int fd = sysroot_open(reading->root, "/proc/kallsyms");
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	char line[LINE_LIMIT];

	if (!file) {
		reading->error = errno;
		if (fd >= 0)
			close(fd);
		return;
	}
	while (reading->table->len < SYMBOL_LIMIT && reading->names->len < NAMES_LIMIT &&
	       fgets(line, sizeof(line), file))
		take_line(reading, line);
	fclose(file);
	g_array_sort(reading->table, compare_symbols);
}

static void clear_table(GArray *table, GString *names)
{
	if (!table)
		return;
	g_array_unref(table);
	g_string_free(names, TRUE);
}

static void warn_once(struct kernel_symbols *symbols, const struct reading *reading)
{
	g_autofree char *path = g_build_filename(symbols->root, "proc/kallsyms", NULL);

	if (symbols->warned || reading->table->len)
		return;
	symbols->warned = true;
	log_warning(
		"no kernel function names in %s: %s; %s", path,
		reading->error	  ? g_strerror(reading->error)
		: reading->hidden ? "its addresses are hidden"
				  : "it lists no function",
		strcmp(symbols->root, "/") != 0
			? "copy the traced host's /proc/kallsyms there, as root"
			: "run as root or with CAP_SYSLOG, and keep kernel.kptr_restrict below 2");
}

static void take_reading(struct job *job)
{
	struct reading *reading = (struct reading *) job;
	struct kernel_symbols *symbols = reading->owner;

	warn_once(symbols, reading);
	clear_table(symbols->table, symbols->names);
	symbols->table = g_steal_pointer(&reading->table);
	symbols->names = reading->names;
	worker_close(g_steal_pointer(&symbols->worker));
}

static void release_reading(struct job *job)
{
	struct reading *reading = (struct reading *) job;

	clear_table(reading->table, reading->names);
	g_free(reading->root);
	g_free(reading);
}

static struct job *reading_new(struct kernel_symbols *symbols)
{
	struct reading *reading = g_new(struct reading, 1);

	*reading = (struct reading){ .job = { run_reading, take_reading, release_reading },
				     .owner = symbols,
				     .root = g_strdup(symbols->root),
				     .table = g_array_new(FALSE, FALSE, sizeof(struct symbol)),
				     .names = g_string_new(NULL) };
	return &reading->job;
}

struct kernel_symbols *kernel_symbols_new(const char *root, struct ev_loop *loop)
{
	struct kernel_symbols *symbols = g_new0(struct kernel_symbols, 1);

	symbols->root = g_strdup(root);
	symbols->loop = loop;
	return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	worker_close(symbols->worker);
	clear_table(symbols->table, symbols->names);
	g_free(symbols->root);
	g_free(symbols);
}

void kernel_symbols_prepare(struct kernel_symbols *symbols)
{
	struct failure unused;

	if (!symbols || !symbols->loop || symbols->worker ||
	    (symbols->read_at && clock_monotonic_ns() - symbols->read_at < STALE_NS))
		return;
	symbols->read_at = clock_monotonic_ns();
	symbols->worker = worker_open(symbols->loop, "kallsyms", &unused);
	if (symbols->worker)
		worker_submit(symbols->worker, reading_new(symbols));
}

static void read_first(struct kernel_symbols *symbols)
{
	if (!symbols->loop) {
		struct job *job = reading_new(symbols);

		run_reading(job);
		take_reading(job);
		release_reading(job);
	} else if (symbols->worker && !symbols->waited) {
		symbols->waited = true;
		worker_wait(symbols->worker, 0, PATIENCE_NS);
	}
}

const char *kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address)
{
	if (!symbols)
		return NULL;
	kernel_symbols_prepare(symbols);
	if (!symbols->table)
		read_first(symbols);

	const struct symbol *found = NULL;

	for (guint low = 0, high = symbols->table ? symbols->table->len : 0; low < high;) {
		const guint middle = low + (high - low) / 2;
		const struct symbol *symbol = &g_array_index(symbols->table, struct symbol, middle);

		if (symbol->address <= address) {
			found = symbol;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return found && address - found->address < FUNCTION_SIZE_LIMIT
		       ? symbols->names->str + found->name
		       : NULL;
}
