#include "src/rules/finding.h"

static guint hash_subject(gconstpointer key)
{
	const struct subject *subject = key;

	return (guint) subject->tid * 31 + (guint) subject->instance;
}

static gboolean same_subject(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, sizeof(struct subject));
}

void findings_init(struct findings *findings)
{
	*findings = (struct findings){ .by_subject = g_hash_table_new(hash_subject, same_subject) };
}

void findings_release(struct findings *findings)
{
	g_hash_table_unref(findings->by_subject);
}

struct finding *findings_find(const struct findings *findings, struct subject subject)
{
	return findings->open.length ? g_hash_table_lookup(findings->by_subject, &subject) : NULL;
}

struct finding *findings_add(struct findings *findings, struct subject subject)
{
	if (findings->open.length == FINDING_LIMIT) {
		findings->refused++;
		return NULL;
	}

	struct finding *finding = g_new0(struct finding, 1);

	finding->subject = subject;
	finding->link.data = finding;
	g_hash_table_insert(findings->by_subject, &finding->subject, finding);
	g_queue_push_tail_link(&findings->open, &finding->link);
	return finding;
}

void findings_remove(struct findings *findings, struct finding *finding)
{
	g_hash_table_remove(findings->by_subject, &finding->subject);
	g_queue_unlink(&findings->open, &finding->link);
	blame_release(&finding->blame);
	g_clear_pointer(&finding->unblamed, g_array_unref);
	g_free(finding->robbed);
	g_free(finding->own);
	g_free(finding);
}
