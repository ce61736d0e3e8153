#include "providers/comm.h"

struct comm comm_from(const char *text)
{
	struct comm comm = { 0 };

	memcpy(comm.text, text, strnlen(text, sizeof(comm.text) - 1));
	return comm;
}

struct comm comm_trim(const struct comm *traced)
{
	struct comm comm = { 0 };

	memcpy(comm.text, traced->text, strnlen(traced->text, sizeof(comm.text)));
	return comm;
}

struct comm_string comm_string(const struct comm *comm)
{
	struct comm_string string = { 0 };

	memcpy(string.text, comm->text, sizeof(comm->text));
	return string;
}
