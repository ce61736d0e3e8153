#include "live/babeltrace/graph.h"

#include "live/babeltrace/version.h"

#include <dlfcn.h>

struct graph {
	bt_graph *graph;
	const bt_component_class_source *source_class;
	GPtrArray *ports; /* const bt_port_output *, of every source */
	unsigned source_count;
	GPtrArray *iterators; /* one for each port, once the graph is configured */
	void (*read)(void *context, bt_message_iterator *const *iterators, size_t count);
	void *context;
};

/* A search by name would load every plugin, and Python with them: look beside the library first. */
static const bt_plugin *load_ctf_plugin(void)
{
	const bt_plugin *plugin = NULL;
	const bt_plugin_set *set = NULL;
	Dl_info library;

	if (dladdr(dlsym(RTLD_DEFAULT, "bt_plugin_find"), &library)) {
		g_autofree char *directory = g_path_get_dirname(library.dli_fname);
		g_autofree char *path = g_build_filename(
			directory, "babeltrace2/plugins/babeltrace-plugin-ctf.so", NULL);

		if (bt_plugin_find_all_from_file(path, BT_FALSE, &set) ==
		    BT_PLUGIN_FIND_ALL_FROM_FILE_STATUS_OK)
			return bt_plugin_set_borrow_plugin_by_index_const(set, 0);
		bt_current_thread_clear_error();
	}
	bt_plugin_find("ctf", BT_TRUE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, &plugin);
	return plugin;
}

struct graph *graph_new(const char *source_class, struct outbox *outbox)
{
	const bt_plugin *plugin = load_ctf_plugin();
	struct graph *graph = g_new0(struct graph, 1);

	if (plugin)
		graph->source_class =
			bt_plugin_borrow_source_component_class_by_name_const(plugin, source_class);
	if (!graph->source_class)
		outbox_fail(outbox, SOURCE_REFUSED,
			    "Babeltrace's ctf plugin is missing; install libbabeltrace2 again, or "
			    "set BABELTRACE_PLUGIN_PATH");
	graph->graph = bt_graph_create(MIP_VERSION);
	graph->ports = g_ptr_array_new();
	graph->iterators = g_ptr_array_new();
	return graph;
}

bt_value *graph_parameters_new(void)
{
	bt_value *parameters = bt_value_map_create();

	bt_value_map_insert_empty_array_entry(parameters, "inputs", NULL);
	return parameters;
}

void graph_parameters_add_input(bt_value *parameters, const char *input)
{
	bt_value_array_append_string_element(bt_value_map_borrow_entry_value(parameters, "inputs"),
					     input);
}

const bt_value *graph_query(const struct graph *graph, const char *object,
			    const bt_value *parameters)
{
	bt_query_executor *executor = bt_query_executor_create(
		bt_component_class_source_as_component_class_const(graph->source_class), object,
		parameters);
	const bt_value *answer = NULL;

	if (bt_query_executor_query(executor, &answer) != BT_QUERY_EXECUTOR_QUERY_STATUS_OK) {
		bt_current_thread_clear_error();
		answer = NULL;
	}
	bt_query_executor_put_ref(executor);
	return answer;
}

bool graph_add_source(struct graph *graph, const bt_value *parameters)
{
	g_autofree char *name = g_strdup_printf("source%u", graph->source_count++);
	const bt_component_source *source;

	if (bt_graph_add_source_component(graph->graph, graph->source_class, name, parameters,
					  BT_LOGGING_LEVEL_NONE,
					  &source) != BT_GRAPH_ADD_COMPONENT_STATUS_OK)
		return false;
	for (uint64_t i = 0; i < bt_component_source_get_output_port_count(source); i++)
		g_ptr_array_add(
			graph->ports,
			(void *) bt_component_source_borrow_output_port_by_index_const(source, i));
	return true;
}

static bt_graph_simple_sink_component_initialize_func_status
take_iterator(bt_message_iterator *iterator, void *graph)
{
	g_ptr_array_add(((struct graph *) graph)->iterators, iterator);
	return BT_GRAPH_SIMPLE_SINK_COMPONENT_INITIALIZE_FUNC_STATUS_OK;
}

static bt_graph_simple_sink_component_consume_func_status read_all(bt_message_iterator *own,
								   void *data)
{
	const struct graph *graph = data;

	(void) own;
	graph->read(graph->context, (bt_message_iterator *const *) graph->iterators->pdata,
		    graph->iterators->len);
	return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END;
}

/* Each port gets a sink, for the sake of its iterator. The first sink to run reads them all. */
bool graph_run(struct graph *graph,
	       void (*read)(void *context, bt_message_iterator *const *iterators, size_t count),
	       void *context)
{
	graph->read = read;
	graph->context = context;
	for (guint i = 0; i < graph->ports->len; i++) {
		g_autofree char *name = g_strdup_printf("sink%u", i);
		const bt_component_sink *sink;

		if (bt_graph_add_simple_sink_component(graph->graph, name, take_iterator, read_all,
						       NULL, graph, &sink) < 0 ||
		    bt_graph_connect_ports(
			    graph->graph, graph->ports->pdata[i],
			    bt_component_sink_borrow_input_port_by_index_const(sink, 0), NULL) < 0)
			return false;
	}
	return !graph->ports->len || bt_graph_run_once(graph->graph) >= 0;
}

/* "Cannot do this: addr=0x1, size=2" becomes "cannot do this". */
static char *clause_of(const char *message)
{
	g_auto(GStrv) parts = g_regex_split_simple("[:,.]? +[\\w-]+=|\\.?$|\\n", message,
						   G_REGEX_RAW, (GRegexMatchFlags) 0);
	char *clause = g_strdup(parts[0] && *parts[0] ? parts[0] : "no reason given");

	if (g_ascii_islower(clause[1]))
		clause[0] = g_ascii_tolower(clause[0]);
	return clause;
}

struct graph_error graph_take_error(void)
{
	const bt_error *error = bt_current_thread_take_error();
	GString *stack = g_string_new(NULL);

	for (uint64_t i = 0; error && i < bt_error_get_cause_count(error); i++)
		g_string_append_printf(
			stack, "%s\n",
			bt_error_cause_get_message(bt_error_borrow_cause_by_index(error, i)));

	char *cause = clause_of(stack->str);

	return (struct graph_error){ cause, g_string_free(stack, FALSE) };
}
