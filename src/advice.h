/* Says once for each session what keeps it from being seen whole, and what to do about it. */
#ifndef SRC_ADVICE_H
#define SRC_ADVICE_H

#include "src/session.h"

/* Call it at each tick, and with `ending` when the session ends. */
void advice_give(struct session *session, bool ending);

#endif
