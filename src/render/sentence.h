/* What a record says, in one sentence. Text from a trace is made printable. */
#pragma once

#include "src/alerts/record.h"

/* For g_free(). */
char *sentence_of(const struct record *record);
/* What an alert is about, as its sentences have it. */
char *sentence_subject(const struct record *record);
/* "web vCPU 0", or "backup (190)". For g_free(). */
char *sentence_thread(const struct view *view, const struct thread *thread, int64_t time);
/* "backup (190) 1.0 s, qemu (201) of db 12 ms". For g_free(). */
char *sentence_culprits(const struct evidence *evidence);
