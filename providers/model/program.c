#include "providers/model/program.h"

void programs_init(struct programs *programs)
{
	*programs = (struct programs){ .by_pid = g_hash_table_new(NULL, NULL) };
}

void programs_release(struct programs *programs)
{
	programs_expire(programs, INT64_MAX);
	g_hash_table_unref(programs->by_pid);
}

struct program *programs_find(const struct programs *programs, int32_t pid)
{
	return g_hash_table_lookup(programs->by_pid, GINT_TO_POINTER(pid));
}

struct program *programs_add(struct programs *programs, int32_t pid)
{
	struct program *program = g_rc_box_new(struct program);

	*program = (struct program){ pid, .by_pid = g_hash_table_ref(programs->by_pid) };
	g_hash_table_insert(programs->by_pid, GINT_TO_POINTER(pid), program);
	return program;
}

struct program *programs_get(struct programs *programs, int32_t pid)
{
	const struct program *known = programs_find(programs, pid);

	return known ? program_ref(known) : programs_add(programs, pid);
}

static void unlist(struct programs *programs, struct program *program)
{
	g_queue_unlink(&programs->listed, &program->link);
	program->link.data = NULL;
	program_unref(program);
}

struct program *programs_list(struct programs *programs, int32_t pid, int64_t now)
{
	struct program *program = programs_get(programs, pid);

	if (program->link.data) {
		unlist(programs, program);
	} else if (programs->listed.length == PROGRAM_LIMIT) {
		unlist(programs, g_queue_peek_head(&programs->listed));
		programs->evicted++;
	}
	program->told_at = now;
	program->link.data = program;
	g_queue_push_tail_link(&programs->listed, &program->link);
	return program;
}

void programs_expire(struct programs *programs, int64_t time)
{
	struct program *program;

	while ((program = g_queue_peek_head(&programs->listed)) && program->told_at < time)
		unlist(programs, program);
}

void program_set_executable(struct program *program, const char *path)
{
	if (!g_strcmp0(program->executable, path))
		return;
	g_clear_pointer(&program->executable, g_ref_string_release);
	program->executable = path ? g_ref_string_new_intern(path) : NULL;
}

struct program *program_ref(const struct program *program)
{
	return program ? g_rc_box_acquire((gpointer) program) : NULL;
}

static void clear(gpointer data)
{
	struct program *program = data;

	if (g_hash_table_lookup(program->by_pid, GINT_TO_POINTER(program->pid)) == program)
		g_hash_table_remove(program->by_pid, GINT_TO_POINTER(program->pid));
	g_hash_table_unref(program->by_pid);
	g_clear_pointer(&program->executable, g_ref_string_release);
	g_clear_pointer(&program->outdated, g_ref_string_release);
	cgroup_unref(program->cgroup);
	g_free(program->guest_name);
}

void program_unref(struct program *program)
{
	if (program)
		g_rc_box_release_full(program, clear);
}
