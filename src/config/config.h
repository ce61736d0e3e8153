/* Everything that can be set, by a flag or in the configuration file. */
#ifndef SRC_CONFIG_CONFIG_H
#define SRC_CONFIG_CONFIG_H

#include "live/reader.h"
#include "src/rules/rule.h"
#include "src/util/cli.h"

/* The most entries of a repeatable option, such as `source` or `exec`. */
#define CONFIG_LIST_LIMIT 256

enum output_format {
	FORMAT_AUTO,
	FORMAT_TEXT,
	FORMAT_JSON,
};

enum domains {
	DOMAINS_AUTO, /* those that the enabled rules need */
	DOMAINS_KERNEL,
	DOMAINS_USER,
	DOMAINS_BOTH,
};

/* Durations are in ns and sizes in bytes. Texts are NULL if not set; lists hold texts. */
struct config {
	char *path;
	GPtrArray *sources;
	GPtrArray *rules;
	GHashTable *guest_names; /* by "PID" and by "HOST/PID" */
	struct reader_options reader;
	double history, history_memory;
	char *sysroot;
	bool until_end, fail_on_alert, verbose, quiet;

	enum output_format format;
	bool summary;
	GPtrArray *hooks;
	double hook_timeout;
	char *incident_dir;
	double incident_count, incident_size;
	char *socket;
	char *listen;
	GPtrArray *alertmanagers;
	char *alertmanager_ca, *alertmanager_credentials;

	bool local, kvm_events;
	enum domains domains;
	char *stream_to, *local_session, *local_relay;
	double local_live_port, live_timer, disk_limit;
};

/* Which commands offer an option as a flag. The file may hold any. */
enum config_use {
	FOR_ANALYZE = 1 << 0,
	FOR_WATCH = 1 << 1,
	FOR_DEMO = 1 << 2,
	FOR_QUERY = 1 << 3,
};

/* The flags of one command line, kept so that a reload can put them over the file again. */
struct config_flags;

/*
 * Parses a command line that takes the configuration's flags for `use` besides `command`'s own,
 * whose `options` may be NULL. Sets `*operands`. Exits as cli_parse() does.
 */
struct config_flags *config_flags_parse(const struct cli_command *command, enum config_use use,
					int argc, char **argv, void *context,
					const char *const **operands);

/* Adds a flag as if it had been typed last. */
void config_flags_add(struct config_flags *flags, const char *name, const char *value);
bool config_flags_has(const struct config_flags *flags, const char *name);
void config_flags_free(struct config_flags *flags);

/* The defaults, then the file that --config names, then the flags. NULL on any mistake. */
struct config *config_load(const struct config_flags *flags, struct failure *failure);
void config_free(struct config *config);

/* The name that the user gave a guest, or NULL. */
const char *config_guest_name(const struct config *config, const char *host, int32_t pid);

/* Whether stdout takes JSON: as --format says, or else unless it is a terminal. */
bool config_wants_json(const struct config *config);

/* EVENT_BIT() of each kind that some enabled rule makes use of. */
event_set config_event_kinds(const struct config *config);

#endif
