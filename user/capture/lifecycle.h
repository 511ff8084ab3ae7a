/* Forks, execs, exits and loaded libraries, from perf records, which need no BTF and no tracepoint. */
#pragma once

#include "lib/perf/events.h"

/* Add threads or CPUs to it, merge it and free it, as any perf_events. */
struct perf_events *lifecycle_new(bool inherit);

/*
 * Events on the whole machine whose descriptor is readable as soon as any process loads code or takes a name.
 * While nobody empties their small rings, they cost almost nothing. NULL if we may not have them.
 */
struct perf_events *lifecycle_new_wakeup(void);
/* Empties their rings, and returns whether there was anything. */
bool lifecycle_clear_wakeup(struct perf_events *events);
