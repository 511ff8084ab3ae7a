/* Probes the runtime's libraries before a program loads them, so that its first call is seen. */
#pragma once

#include "capture/probes/files.h"

/*
 * Probes those in the usual folders, and in those that the command points to. Returns their roles. `pid` is
 * the command's held process; without a command, they are NULL and 0.
 */
role_set preattach_libraries(struct files *files, char **command, pid_t pid);
/* Probes the files that --probe gives by their paths, in the command's process and in each of `pids`. */
void preattach_paths(struct files *files, pid_t command, const pid_array *pids);
