#include "src/outputs/metrics/accounts.h"

#include "src/outputs/metrics/exposition.h"

GTree *accounts_new(GDestroyNotify free_each)
{
	return g_tree_new_full(exposition_compare, NULL, g_free, free_each);
}

void account_free(gpointer data)
{
	g_tree_unref(((struct account *) data)->parts);
	g_free(data);
}

char *account_labels_of(const struct view *view)
{
	g_autofree char *host = exposition_labels("", "host", view->host_name);
	g_autofree char *session = exposition_labels(host, "session", view->session_name);

	return view->boot ? exposition_labels(session, "boot", view->boot)
			  : g_steal_pointer(&session);
}
