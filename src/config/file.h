/* The configuration file: INI as people save it. */
#pragma once

#include "src/config/config.h"

/* A message names the file and the line. */
bool config_read_file(struct config *config, const char *path, struct failure *failure);
