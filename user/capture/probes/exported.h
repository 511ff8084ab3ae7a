/* Which functions of --probe the agent can hook. It hooks a function by its dynamic symbol. */
#pragma once

#include "capture/probes/patterns.h"

/* Appends those of the chosen functions, and says why the others are left out. Returns how many it added. */
size_t match_exported(const struct function_list *functions, const char *pattern, const char *path,
                      struct matches *matches);
