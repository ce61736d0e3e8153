/* The values of --alertmanager and its companions. No message quotes what may be a secret. */
#pragma once

#include "src/util/option.h"

struct alertmanager_settings {
	GPtrArray *urls;
	char *ca, *credentials; /* paths */
};

extern const struct option_row alertmanager_rows[];

/* Where the Alertmanager at `url` takes alerts, for g_free(). */
char *alertmanager_endpoint(const char *url);

/* The Authorization header for the credentials in a file, for g_free(); or NULL. */
char *alertmanager_authorization(const char *path, struct failure *failure);

/* Whether the file holds certificates in PEM. */
bool alertmanager_check_ca(const char *path, struct failure *failure);
