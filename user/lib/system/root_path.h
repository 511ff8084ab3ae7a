/* Paths as a process in a container sees them. */
#pragma once

#include <sys/types.h>

#include "lib/base/common.h"

/* Whether its mounts or its root are other than ours. */
bool root_path_differs(pid_t pid);
/* The maps of a process under chroot start with the path of its root. Returns `path` without that. */
const char *root_path_inside(pid_t pid, const char *path);
/* An O_PATH descriptor, or a negative errno. Neither a link nor ".." leads out of the process's root. */
int root_path_open(pid_t thread, const char *path);
