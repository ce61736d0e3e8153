#include "live/tracer/control.h"

#include "live/system/library.h"
#include "live/tracer/plan.h"
#include "live/tracer/workspace.h"

#include <dlfcn.h>
#include <lttng/lttng.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DESTRUCTION_LIMIT_MS 5000
/* From the headers of LTTng 2.15. */
#define TRACE_FORMAT_CTF_1_8 1
#define ERROR_UNSUPPORTED_TRACE_FORMAT 172
#define STACK_CHANNEL "stacks"
/* TASK_UNINTERRUPTIBLE. A stack at every switch would cost more than all else together. */
#define STACK_FILTER "prev_state == 2"

/* clang-format off */
#define LIBLTTNG_FUNCTIONS(X) \
	X(lttng_add_context) X(lttng_channel_create) X(lttng_channel_destroy) \
	X(lttng_create_handle) X(lttng_create_session_ext) X(lttng_destroy_handle) \
	X(lttng_destroy_session_ext) X(lttng_destruction_handle_destroy) \
	X(lttng_destruction_handle_wait_for_completion) X(lttng_disable_event) \
	X(lttng_enable_channel) X(lttng_enable_event_with_exclusions) X(lttng_event_create) \
	X(lttng_event_destroy) X(lttng_list_channels) X(lttng_list_domains) \
	X(lttng_list_sessions) X(lttng_list_tracepoints) X(lttng_regenerate_statedump) \
	X(lttng_session_daemon_alive) X(lttng_session_descriptor_destroy) \
	X(lttng_session_descriptor_live_network_create) X(lttng_session_get_creation_time) \
	X(lttng_start_tracing) X(lttng_strerror)
/* clang-format on */
DEFINE_LIBRARY(liblttng, LTTNG_CTL_SONAME, LIBLTTNG_FUNCTIONS)

bool control_load(struct failure *failure)
{
	return load_liblttng(failure);
}

static const char *remedy_for(int error, enum control_fault *fault)
{
	*fault = FAULT_LASTING;
	switch (error) {
	case LTTNG_ERR_NEED_ROOT_SESSIOND:
	case LTTNG_ERR_EPERM:
		return CONTROL_REMEDY_ROOT;
	case LTTNG_ERR_KERN_NA:
	case LTTNG_ERR_KERN_VERSION:
		return CONTROL_REMEDY_MODULES ", and run lttng-sessiond without --no-kernel";
	case LTTNG_ERR_EXIST_SESS:
	case LTTNG_ERR_SESSION_INVALID_CHAR:
		return "choose another session name";
	case LTTNG_ERR_NO_KERNCONSUMERD:
	case LTTNG_ERR_NO_USTCONSUMERD:
		*fault = FAULT_DAEMON;
		return "restart lttng-sessiond, whose consumer has died";
	case LTTNG_ERR_RELAYD_CONNECT_FAIL:
		*fault = FAULT_PASSING;
		return "check that the relay's control and data ports are both open to this host, "
		       "and that it can write its output folder";
	default:
		*fault = FAULT_PASSING;
		return "see 'schedwatch check' and the log of lttng-sessiond";
	}
}

/* `error` is an lttng_error_code of either sign. */
static bool control_fail(struct control *control, const char *action, int error,
			 struct failure *failure)
{
	return failure_set(failure, "cannot %s the session '%s': %s; %s", action,
			   control->options->session, liblttng.lttng_strerror(-abs(error)),
			   remedy_for(abs(error), &control->fault));
}

static struct lttng_domain domain_of(bool user_space)
{
	/* Per-process buffers lose short-lived programs. */
	return (struct lttng_domain){
		.type = user_space ? LTTNG_DOMAIN_UST : LTTNG_DOMAIN_KERNEL,
		.buf_type = user_space ? LTTNG_BUFFER_PER_UID : LTTNG_BUFFER_GLOBAL,
	};
}

/* The channel's name marks a session as ours. Root sees every user's, hence the user id. */
static void name_channel(char name[LTTNG_SYMBOL_NAME_LEN])
{
	g_snprintf(name, LTTNG_SYMBOL_NAME_LEN, "schedwatch-uid%u", getuid());
}

bool control_daemon_is_alive(void)
{
	return liblttng.lttng_session_daemon_alive() == 1;
}

char **control_list_tracepoints(struct failure *failure)
{
	struct lttng_domain domain = domain_of(false);
	struct lttng_handle *handle = liblttng.lttng_create_handle(NULL, &domain);
	struct lttng_event *events = NULL;
	const int count = liblttng.lttng_list_tracepoints(handle, &events);
	enum control_fault fault;

	liblttng.lttng_destroy_handle(handle);
	if (count < 0) {
		failure_set(failure, "cannot trace the kernel: %s; %s",
			    liblttng.lttng_strerror(count), remedy_for(-count, &fault));
		return NULL;
	}

	char **names = g_new0(char *, (size_t) count + 1);

	for (int i = 0; i < count; i++)
		names[i] = g_strdup(events[i].name);
	free(events);
	return names;
}

struct listed_session {
	uint64_t creation_time;
	bool live;
	bool started;
};

/* Returns 1 if the daemon has a session of that name, 0 if not, or a negative error. */
static int find_session(const char *name, struct listed_session *found)
{
	struct lttng_session *sessions = NULL;
	const int count = liblttng.lttng_list_sessions(&sessions);
	int result = MIN(count, 0);

	*found = (struct listed_session){ 0 };
	for (int i = 0; i < count; i++) {
		if (strcmp(sessions[i].name, name) != 0)
			continue;
		liblttng.lttng_session_get_creation_time(&sessions[i], &found->creation_time);
		found->live = sessions[i].live_timer_interval != 0;
		found->started = sessions[i].enabled;
		result = 1;
	}
	free(sessions);
	return result;
}

/* Returns the number of the domain's channels, or a negative error. */
static int look_for_mark(const char *session, struct lttng_domain *domain, bool *marked)
{
	struct lttng_handle *handle = liblttng.lttng_create_handle(session, domain);
	struct lttng_channel *channels = NULL;
	const int count = liblttng.lttng_list_channels(handle, &channels);
	char mark[LTTNG_SYMBOL_NAME_LEN];

	name_channel(mark);
	for (int i = 0; i < count; i++)
		*marked |= !strcmp(channels[i].name, mark);
	free(channels);
	liblttng.lttng_destroy_handle(handle);
	if (count == -LTTNG_ERR_KERN_CHAN_NOT_FOUND || count == -LTTNG_ERR_UST_CHAN_NOT_FOUND)
		return 0;
	/* This is all that LTTng 2.16 says when the consumer gives no figures for a channel. */
	if (count == -LTTNG_ERR_UNK)
		return domain->type == LTTNG_DOMAIN_UST ? -LTTNG_ERR_NO_USTCONSUMERD
							: -LTTNG_ERR_NO_KERNCONSUMERD;
	return count;
}

/* Fails unless the session, which exists, was made by a schedwatch of this user. */
static bool control_owns(struct control *control, bool live, struct failure *failure)
{
	const char *session = control->options->session;
	struct lttng_domain *domains = NULL;
	const int domain_count = liblttng.lttng_list_domains(session, &domains);
	int error = MIN(domain_count, 0);
	bool marked = false, empty = true;

	for (int i = 0; i < domain_count && !marked; i++) {
		const int count = look_for_mark(session, &domains[i], &marked);

		empty &= count == 0;
		error = MIN(error, count);
	}
	free(domains);
	if (marked)
		return true;
	if (error)
		return control_fail(control, "inspect", error, failure);
	if (live && empty && workspace_is_creating(control->workspace))
		return true;
	control->fault = FAULT_LASTING;
	return failure_set(failure,
			   "someone else has an LTTng session named '%s'; choose another name, "
			   "or remove it with 'lttng destroy %s'",
			   session, session);
}

bool control_name_is_usable(struct control *control, struct failure *failure)
{
	struct listed_session listed;
	const int found = find_session(control->options->session, &listed);

	if (found < 0)
		return control_fail(control, "look for", found, failure);
	return !found || control_owns(control, listed.live, failure);
}

static enum lttng_error_code destroy_session(const char *name)
{
	struct lttng_destruction_handle *handle = NULL;
	const enum lttng_error_code result = liblttng.lttng_destroy_session_ext(name, &handle);

	/* The outcome is ignored: with the relay gone it is an error, yet the name is free. */
	if (result == LTTNG_OK)
		liblttng.lttng_destruction_handle_wait_for_completion(handle, DESTRUCTION_LIMIT_MS);
	liblttng.lttng_destruction_handle_destroy(handle);
	return result;
}

bool control_destroy(struct control *control, struct failure *failure)
{
	struct listed_session listed;
	const int found = find_session(control->options->session, &listed);

	if (found < 0 && found != -LTTNG_ERR_NO_SESSIOND)
		return control_fail(control, "look for", found, failure);
	if (found > 0) {
		if (!control_owns(control, listed.live, failure))
			return false;

		const enum lttng_error_code result = destroy_session(control->options->session);

		if (result != LTTNG_OK && result != LTTNG_ERR_SESS_NOT_FOUND)
			return control_fail(control, "destroy", (int) result, failure);
	}
	workspace_set_creating(control->workspace, false);
	return true;
}

/* From 2.15 on LTTng writes CTF 2 unless asked not to. Older libraries lack the call. */
static void ask_for_ctf_1_8(struct lttng_session_descriptor *descriptor)
{
	const void *symbol = dlsym(RTLD_DEFAULT, "lttng_session_descriptor_set_trace_format");
	int (*set_format)(struct lttng_session_descriptor *, int);

	memcpy(&set_format, &symbol, sizeof(set_format));
	if (symbol)
		set_format(descriptor, TRACE_FORMAT_CTF_1_8);
}

/* Returns 0 or a negative error, as do the functions that follow. */
static int create_session(const struct tracer_options *options, uint32_t live_timer_us,
			  bool ctf_1_8)
{
	const char *relay = options->control.name;
	g_autofree char *url =
		g_strdup_printf(strchr(relay, ':') ? "net6://[%s]:%u:%u" : "net://%s:%u:%u", relay,
				options->control.port, options->data_port);
	struct lttng_session_descriptor *descriptor =
		liblttng.lttng_session_descriptor_live_network_create(options->session, url, NULL,
								      live_timer_us);

	if (!descriptor)
		return -LTTNG_ERR_SET_URL;
	if (ctf_1_8)
		ask_for_ctf_1_8(descriptor);

	const enum lttng_error_code result = liblttng.lttng_create_session_ext(descriptor);

	liblttng.lttng_session_descriptor_destroy(descriptor);
	return result == LTTNG_OK ? 0 : -(int) result;
}

static int add_context(struct lttng_handle *handle, const char *channel,
		       enum lttng_event_context_type type)
{
	struct lttng_event_context context = { .ctx = type };

	return liblttng.lttng_add_context(handle, &context, NULL, channel);
}

/* `filter` may be NULL. */
static int enable_event(struct lttng_handle *handle, const char *name, const char *channel,
			const char *filter)
{
	struct lttng_event *event = liblttng.lttng_event_create();

	if (!event)
		return -LTTNG_ERR_NOMEM;
	g_strlcpy(event->name, name, sizeof(event->name));
	event->type = LTTNG_EVENT_TRACEPOINT;
	event->loglevel_type = LTTNG_EVENT_LOGLEVEL_ALL;
	event->loglevel = -1;

	const int result = liblttng.lttng_enable_event_with_exclusions(handle, event, channel,
								       filter, 0, NULL);

	liblttng.lttng_event_destroy(event);
	/* The user's own events may repeat ours. */
	return result == -LTTNG_ERR_UST_EVENT_ENABLED ? 0 : result;
}

static int create_channel(const struct tracer_options *options, enum channel_role role,
			  const struct channel_plan *plan)
{
	const bool user_space = role == CHANNEL_USER;
	struct lttng_domain domain = domain_of(user_space);
	struct lttng_channel *channel = liblttng.lttng_channel_create(&domain);

	if (!channel)
		return -LTTNG_ERR_NOMEM;
	if (role == CHANNEL_STACKS)
		g_strlcpy(channel->name, STACK_CHANNEL, sizeof(channel->name));
	else
		name_channel(channel->name);
	channel->enabled = 1;
	channel->attr.overwrite = 0;
	channel->attr.subbuf_size = plan->subbuffer_size;
	channel->attr.num_subbuf = plan->subbuffer_count;
	channel->attr.tracefile_size = plan->file_size;
	channel->attr.tracefile_count = plan->file_count;
	/* Only this timer tells the kernel's consumer of a packet; the default would add 200 ms. */
	if (!user_space)
		channel->attr.read_timer_interval = options->live_timer_us / 4;

	struct lttng_handle *handle = liblttng.lttng_create_handle(options->session, &domain);
	int result = liblttng.lttng_enable_channel(handle, channel);

	if (user_space && result >= 0)
		result = add_context(handle, channel->name, LTTNG_EVENT_CONTEXT_VPID);
	if (user_space && result >= 0)
		result = add_context(handle, channel->name, LTTNG_EVENT_CONTEXT_VTID);
	/* This one tells containers apart, but older tracers do without it. */
	if (user_space && result >= 0)
		add_context(handle, channel->name, LTTNG_EVENT_CONTEXT_PID_NS);
	/* A kernel that cannot walk stacks leaves this channel empty. */
	if (role == CHANNEL_STACKS && result >= 0 &&
	    add_context(handle, channel->name, LTTNG_EVENT_CONTEXT_CALLSTACK_KERNEL) >= 0)
		result = enable_event(handle, "sched_switch", channel->name, STACK_FILTER);
	liblttng.lttng_destroy_handle(handle);
	liblttng.lttng_channel_destroy(channel);
	return MIN(result, 0);
}

static uint32_t count_cpus(void)
{
	return (uint32_t) MAX(sysconf(_SC_NPROCESSORS_CONF), 1);
}

/* Fails with `*error` set, if it is LTTng's. */
static bool control_add_channel(struct control *control, enum channel_role role, int *error,
				struct failure *failure)
{
	struct channel_plan plan;

	if (!plan_has_channel(control->options->event_kinds, role))
		return true;
	if (!plan_channel(&plan, control->options, role, count_cpus(), failure)) {
		control->fault = FAULT_LASTING;
		return false;
	}
	control->inventory_limit = plan.inventory_limit;
	*error = create_channel(control->options, role, &plan);
	return !*error || control_fail(control, "add a channel to", *error, failure);
}

static bool control_make(struct control *control, bool ctf_1_8, struct failure *failure)
{
	int error = create_session(control->options, control->live_timer_us, ctf_1_8);

	if (error)
		return control_fail(control, "create", error, failure);
	if (control_add_channel(control, CHANNEL_KERNEL, &error, failure) &&
	    control_add_channel(control, CHANNEL_STACKS, &error, failure) &&
	    control_add_channel(control, CHANNEL_USER, &error, failure))
		return true;
	destroy_session(control->options->session);
	/* Only the first channel shows that the kernel's modules are too old for CTF 2. */
	return !ctf_1_8 && error == -ERROR_UNSUPPORTED_TRACE_FORMAT &&
	       control_make(control, true, failure);
}

bool control_create(struct control *control, int64_t relay_delay_us, uint32_t relay_minor,
		    struct failure *failure)
{
	const int64_t asked_at = g_get_monotonic_time();
	struct listed_session listed;

	find_session(control->options->session, &listed);
	control->live_timer_us = plan_live_timer(
		control->options, count_cpus(), g_get_monotonic_time() - asked_at + relay_delay_us);
	control->enabled_kinds = 0;
	control->started = false;
	workspace_set_creating(control->workspace, true);

	const bool made = control_make(control, relay_minor < RELAY_CTF_2_MINOR, failure);

	if (made) {
		find_session(control->options->session, &listed);
		control->creation_time = listed.creation_time;
	}
	workspace_set_creating(control->workspace, false);
	return made;
}

/* Enables or disables the events that `kinds` has and `other_kinds` has not. */
static int switch_events(const struct tracer_options *options, bool user_space, event_set kinds,
			 event_set other_kinds, bool enable)
{
	struct lttng_domain domain = domain_of(user_space);
	struct lttng_handle *handle = liblttng.lttng_create_handle(options->session, &domain);
	g_autofree const char **names = plan_events(kinds, &options->calls, user_space);
	g_autofree const char **others = plan_events(other_kinds, &options->calls, user_space);
	char channel[LTTNG_SYMBOL_NAME_LEN];
	int result = 0;

	name_channel(channel);
	for (size_t i = 0; names[i] && result >= 0; i++)
		if (!g_strv_contains(others, names[i]))
			result = enable ? enable_event(handle, names[i], channel, NULL)
					: liblttng.lttng_disable_event(handle, names[i], channel);
	liblttng.lttng_destroy_handle(handle);
	return MIN(result, 0);
}

bool control_enable(struct control *control, event_set event_kinds, struct failure *failure)
{
	const event_set before = control->enabled_kinds;
	int error = 0;

	if (!control_owns(control, false, failure))
		return false;
	for (int user_space = 0; user_space <= 1 && !error; user_space++) {
		error = switch_events(control->options, user_space, event_kinds, before, true);
		if (!error)
			error = switch_events(control->options, user_space, before, event_kinds,
					      false);
	}
	control->enabled_kinds = event_kinds;
	return !error || control_fail(control, "set the events of", error, failure);
}

bool control_start_or_dump(struct control *control, struct failure *failure)
{
	const char *session = control->options->session;

	if (!control_owns(control, false, failure))
		return false;

	int result = control->started ? -LTTNG_ERR_TRACE_ALREADY_STARTED
				      : liblttng.lttng_start_tracing(session);

	if (result == -LTTNG_ERR_TRACE_ALREADY_STARTED) {
		control->started = true;
		result = liblttng.lttng_regenerate_statedump(session);
	}
	if (result < 0)
		return control_fail(control,
				    control->started ? "regenerate the statedump of" : "start",
				    result, failure);
	control->started = true;
	return true;
}

bool control_check(struct control *control, struct failure *failure)
{
	const char *session = control->options->session;
	struct listed_session listed;
	const int found = find_session(session, &listed);

	control->fault = FAULT_PASSING;
	if (found < 0 && !control_daemon_is_alive())
		return failure_set(failure, "lttng-sessiond went away; making the session again");
	if (found < 0)
		return control_fail(control, "look for", found, failure);
	if (!found || !listed.live || listed.creation_time != control->creation_time)
		return failure_set(failure, "the session '%s' was destroyed; making it again",
				   session);
	if (control->started && !listed.started)
		return failure_set(failure, "the session '%s' was stopped; making it again",
				   session);
	return true;
}
