/* What happened before sampling began, as records made from /proc. */
#pragma once

#include "analysis/profile/mapper.h"
#include "lib/perf/selection.h"

/* Sends names and mappings; with a `stack_size`, also a sample of each chosen thread that is asleep. */
void initial_state_send(const struct selection *selection, struct mapper *mapper, size_t stack_size,
                        record_handler *handle, void *context);
