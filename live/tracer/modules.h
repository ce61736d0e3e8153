/* Whether LTTng's kernel modules are there to be used. Nothing here loads one. */
#pragma once

#include "live/system/failure.h"

bool module_is_loaded(const char *module);
/* For the running kernel. */
bool module_is_installed(const char *module);

/* Whether the tracer's module is loaded or, as far as can be told, would load. */
bool modules_can_load(struct failure *failure);

/* The same, and this user has a session daemon that can use them, or may start one. */
bool modules_are_usable(struct failure *failure);
