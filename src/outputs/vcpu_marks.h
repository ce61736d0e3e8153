/*
 * For a reader of one session's running totals: a mark for each vCPU, in which it notes how much it
 * has taken, and the rounds on which it comes to each vCPU's last figures exactly once.
 */
#pragma once

#include "providers/vcpu.h"

struct vcpu_marks;

/* `mark` is zeroed at first. After a visit that is the `last`, it is freed. */
typedef void vcpu_visitor(void *context, void *mark, const struct vcpu *vcpu, bool last);

/* A mark takes `size` bytes. `clear` frees what one holds, and may be NULL. */
struct vcpu_marks *vcpu_marks_new(size_t size, GDestroyNotify clear);
void vcpu_marks_free(struct vcpu_marks *marks);

/*
 * Visits those that have departed since the last call. The provider remembers only so many, so
 * call it after each tick. Returns how many were missed all the same.
 */
uint64_t vcpu_marks_visit_departed(struct vcpu_marks *marks, const struct vcpus *vcpus,
				   vcpu_visitor *visit, void *context);
/* Visits the rest, right after that, and forgets the marks of any that were missed. */
void vcpu_marks_visit_present(struct vcpu_marks *marks, const struct vcpus *vcpus, bool last,
			      vcpu_visitor *visit, void *context);
