/* The lines "bputraced: tracing" and "bputraced: waiting", which scripts wait for. */
#pragma once

#include "capture/targets.h"

/* `preattached` holds the roles of the libraries that were probed ahead of a command. */
void announce_start(struct targets *targets, role_set preattached);
/* For a process that got the runtime later. */
void announce_process(const struct process *process);
