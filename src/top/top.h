/* The live view of a watcher. */
#ifndef SRC_TOP_TOP_H
#define SRC_TOP_TOP_H

#include "src/top/poller.h"

/* Runs until it is told to quit. False if there is no watcher, or no terminal to draw on. */
bool top_run(struct poller *poller, struct failure *failure);

#endif
