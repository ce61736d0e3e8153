/* Opens files by names that came from a trace. */
#pragma once

/*
 * Opens `path` for reading as if `root` were the root directory: neither ".." nor a symbolic link
 * leads out of it. Returns a descriptor, or -1 with errno set; EINVAL means that it is not a
 * regular file, and so was left unopened.
 */
int sysroot_open(const char *root, const char *path);
