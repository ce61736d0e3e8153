#include "live/system/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_load(const char *soname, const char *const *names, size_t count, void *table,
		  struct failure *failure)
{
	/* Its symbols are then found just as if it had been linked. */
	if (!dlopen(soname, RTLD_LAZY | RTLD_GLOBAL))
		return failure_set(failure, "cannot load %s: %s; install the package that has it",
				   soname, dlerror());
	for (size_t i = 0; i < count; i++) {
		void *function = dlsym(RTLD_DEFAULT, names[i]);

		if (!function)
			return failure_set(failure, "%s has no %s(); upgrade its package", soname,
					   names[i]);
		memcpy((char *) table + i * sizeof(function), &function, sizeof(function));
	}
	return true;
}
