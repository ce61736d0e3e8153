#include "src/util/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_load(const char *soname, const char *package, const char *const *names,
		  void *functions, struct failure *failure)
{
	void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);

	if (!library)
		return failure_set(failure, "cannot load %s; install %s", dlerror(), package);
	for (size_t i = 0; names[i]; i++) {
		void *function = dlsym(library, names[i]);

		if (!function)
			return failure_set(failure, "%s has no %s; upgrade %s", soname, names[i],
					   package);
		memcpy((char *) functions + i * sizeof(function), &function, sizeof(function));
	}
	return true;
}
