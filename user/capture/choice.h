/* Whether a process is one that the user asked for, going by /proc. */
#pragma once

#include "capture/options.h"

/* Whether each --pid exists and may be read; says why not. A thread's id is replaced by its process's. */
bool choice_check_pids(pid_array *pids);
/* `wanted` is a comma list, or NULL. The kernel keeps 15 bytes of a name, so a longer one matches by those.
 */
bool choice_name_matches(const char *wanted, const char *name);
/* Whether it has mapped a file that is named like a library of the runtime. */
bool choice_may_have_runtime(pid_t pid);
