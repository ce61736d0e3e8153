#include "live/system/tree.h"

#include <ftw.h>
#include <stdio.h>

#define OPEN_FOLDER_LIMIT 8

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void) status, (void) type, (void) place;
	remove(path);
	return 0;
}

void tree_remove(const char *path)
{
	nftw(path, remove_entry, OPEN_FOLDER_LIMIT, FTW_DEPTH | FTW_PHYS);
}
