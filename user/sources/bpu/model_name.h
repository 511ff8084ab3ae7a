/* Finds a model's name in its object, for when we attached too late to see hbDNNGetModelHandle. */
#pragma once

#include "lib/system/proc.h"

#define NO_NAME_OFFSET (-1)

/* Where the libstdc++ string that holds `name` lies in the object. */
int model_name_locate(pid_t pid, uint64_t model, const char *name);
/* The string at `offset`, if it is sure or looks like a name, or else the likeliest of all; NULL if there is
 * none. */
const char *model_name_guess(pid_t pid, uint64_t model, int offset, bool offset_is_sure);
