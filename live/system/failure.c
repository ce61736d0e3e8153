#include "live/system/failure.h"

#include <stdarg.h>
#include <stdio.h>

bool failure_set(struct failure *failure, const char *format, ...)
{
	struct failure next; /* the arguments may quote the old message */
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(next.message, sizeof(next.message), format, arguments);
	va_end(arguments);
	*failure = next;
	return false;
}
