#pragma once

#include <sys/types.h>

#include "lib/base/common.h"

/* Loads a library, given as bytes, into a running process; or says why not, and leaves it as it was. */
bool inject_library(pid_t pid, const char *bytes, size_t size);
/* In the same way, has a thread call a function of the agent that is loaded there. */
bool inject_call(pid_t pid, uint64_t function);
