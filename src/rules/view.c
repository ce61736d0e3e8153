#include "src/rules/view.h"

#include <inttypes.h>
#include <libiberty/demangle.h>

/* What the user has given for that word on this host, or else on any. */
static const char *look_up(GHashTable *table, const struct view *view, const char *word)
{
	g_autofree char *typed = g_strconcat(view->host_name, "/", word, NULL);
	g_autofree char *key = g_ascii_strdown(typed, -1);
	const char *value = g_hash_table_lookup(table, key);

	return value ? value : g_hash_table_lookup(table, key + strlen(view->host_name) + 1);
}

static const char *look_up_guest(GHashTable *table, const struct view *view,
				 const struct guest *guest)
{
	char pid[sizeof("-2147483648")];

	if (!table)
		return NULL;
	g_snprintf(pid, sizeof(pid), "%" PRId32, guest->pid);

	const char *value = look_up(table, view, pid);

	return value || !guest_uuid(guest) ? value : look_up(table, view, guest->uuid);
}

char *view_host_label(const char *host_name, const char *boot)
{
	return boot ? g_strconcat(host_name, "@", boot, NULL) : g_strdup(host_name);
}

const char *view_history_cut_by(const struct view *view)
{
	if (!history_is_cut_short(&view->host->model.history))
		return NULL;
	return view->history_is_shared ? "total-history-memory" : "history-memory";
}

const struct guest *view_guest_of(const struct view *view, const struct thread *thread)
{
	return thread->guest ? thread->guest : guests_find(&view->host->model.guests, thread->pid);
}

const char *view_guest_name(const struct view *view, const struct guest *guest)
{
	if (!guest)
		return NULL;

	const char *given = look_up_guest(view->names->guests, view, guest);
	const char *name = given ? given : guest->name ? guest->name : guest_uuid(guest);

	return name ? name : guest->label;
}

const char *view_guest_session(const struct view *view, const struct guest *guest)
{
	GHashTable *table = view->names->guest_sessions;
	const char *name = table ? view_guest_name(view, guest) : NULL;
	const char *session = look_up_guest(table, view, guest);

	return session || !name ? session : look_up(table, view, name);
}

const char *view_function_symbol(const struct view *view, const struct callstack *stack,
				 const struct frame *frame)
{
	if (frame->named)
		return callstacks_name(&view->host->callstacks, frame);
	return symbols_lookup(view->names->symbols,
			      objects_find(&view->host->processes, &stack->process, frame->function,
					   frame->entered),
			      frame->function);
}

/* With no parameters and no return type, so that a name as it is in the source matches. */
char *view_function_name(const struct view *view, const struct callstack *stack,
			 const struct frame *frame)
{
	const char *symbol = view_function_symbol(view, stack, frame);
	char *name = symbol ? cplus_demangle(symbol, DMGL_AUTO) : NULL;

	return name ? name : g_strdup(symbol);
}

char *view_function_label(const struct view *view, const struct callstack *stack,
			  const struct frame *frame)
{
	char *name = view_function_name(view, stack, frame);

	return name ? name : g_strdup_printf("0x%" PRIx64, frame->function);
}
