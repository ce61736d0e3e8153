/* The questions that there are. A request and its answer are JSON objects. */
#pragma once

#include "src/query/query.h"

/* The question that a request names, if its parameters suit it; otherwise NULL. */
const struct question *questions_check(const json_t *request, struct failure *failure);

/*
 * Answers a request: {"question": ..., "cpu": ..., "tid": ..., "at": ..., "from": ..., "to": ...,
 * "vm": ..., "host": ..., "session": ...}. NULL if there is no answer to it.
 */
json_t *questions_answer(const struct alerts *alerts, const json_t *request,
			 struct failure *failure);
