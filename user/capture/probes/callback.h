/* The user's callback is where such a task gets its result, so it is probed once we know of it. */
#pragma once

#include "capture/process.h"

void callback_probe(struct process *process, struct files *files, const struct probe_row *row,
                    uint64_t address);
