/* The configuration file: INI as people save it. */
#ifndef SRC_CONFIG_FILE_H
#define SRC_CONFIG_FILE_H

#include "src/config/config.h"

/* A message names the file and the line. */
bool config_read_file(struct config *config, const char *path, struct failure *failure);

#endif
