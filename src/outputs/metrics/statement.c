#include "src/outputs/metrics/statement.h"

#define TEXT_CHUNK_BYTES 65536

static void copy_accounts(struct statement *statement, GTree *accounts, enum account_level level)
{
	GArray *copies = statement->accounts[level];

	for (GTreeNode *node = g_tree_node_first(accounts); node; node = g_tree_node_next(node)) {
		g_ptr_array_add(statement->labels[level],
				g_string_chunk_insert(statement->texts, g_tree_node_key(node)));
		g_array_append_vals(copies, g_tree_node_value(node), 1);
		if (level == OF_SESSION) {
			struct session_account *copy =
				&g_array_index(copies, struct session_account, copies->len - 1);

			copy->cpus = g_array_copy(copy->cpus);
			copy_accounts(statement, copy->containers, OF_CONTAINER);
		}
		if (level < OF_VCPU)
			copy_accounts(statement,
				      ((const struct account *) g_tree_node_value(node))->parts,
				      level + 1);
	}
}

struct statement *statement_new(const struct ledger *ledger)
{
	static const guint sizes[ACCOUNT_LEVEL_COUNT] = {
		[OF_SESSION] = sizeof(struct session_account),
		[OF_GUEST] = sizeof(struct guest_account),
		[OF_VCPU] = sizeof(struct vcpu_account),
		[OF_CONTAINER] = sizeof(struct container_account),
	};
	struct statement *statement = g_new(struct statement, 1);

	statement->texts = g_string_chunk_new(TEXT_CHUNK_BYTES);
	for (size_t level = 0; level < ACCOUNT_LEVEL_COUNT; level++) {
		statement->accounts[level] = g_array_new(FALSE, FALSE, sizes[level]);
		statement->labels[level] = g_ptr_array_new();
	}
	copy_accounts(statement, ledger->sessions, OF_SESSION);
	return statement;
}

void statement_free(struct statement *statement)
{
	const GArray *sessions = statement->accounts[OF_SESSION];

	for (guint i = 0; i < sessions->len; i++)
		g_array_unref(g_array_index(sessions, struct session_account, i).cpus);
	for (size_t level = 0; level < ACCOUNT_LEVEL_COUNT; level++) {
		g_array_unref(statement->accounts[level]);
		g_ptr_array_unref(statement->labels[level]);
	}
	g_string_chunk_free(statement->texts);
	g_free(statement);
}
