/* Probes the runtime's libraries before a program loads them, so that its first call is seen. */
#pragma once

#include "capture/probes/files.h"
#include "capture/probes/user_probes.h"

/* Those in the usual folders, and in those that the command, which may be NULL, points to. Returns their
 * roles. */
role_set foresee_libraries(struct files *files, struct user_probes *user_probes, char **command);
