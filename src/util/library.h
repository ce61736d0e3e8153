/*
 * Shared libraries that are loaded on first use. libcurl, libmicrohttpd and libsystemd bring some
 * thirty others with them, and linking to them would cost every run about 10 ms.
 *
 *	#define FUNCTIONS(X) X(sd_, notify)
 *	struct functions { FUNCTIONS(LIBRARY_MEMBER) };
 *	static const char *const names[] = { FUNCTIONS(LIBRARY_NAME) NULL };
 */
#ifndef SRC_UTIL_LIBRARY_H
#define SRC_UTIL_LIBRARY_H

#include "live/system/failure.h"

/* The library's own header gives each member its type. */
#define LIBRARY_MEMBER(prefix, name) __typeof__(prefix##name) *(name);
#define LIBRARY_NAME(prefix, name) #prefix #name,

/*
 * Fills `functions`, a struct with one pointer for each of `names`, from the library, which then
 * stays loaded. `package` is what to install if it is missing.
 */
bool library_load(const char *soname, const char *package, const char *const *names,
		  void *functions, struct failure *failure);

#endif
