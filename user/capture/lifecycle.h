/* Forks, execs, exits and loaded libraries, from perf records, which need no BTF and no tracepoint. */
#pragma once

#include "lib/perf/events.h"
#include "lib/system/proc.h"

struct change {
    enum {
        CHANGE_FORK,
        CHANGE_EXEC,
        CHANGE_RENAME,
        CHANGE_THREAD_EXIT,
        CHANGE_MAPPING,
        CHANGES_LOST,
    } kind;
    uint64_t time;
    pid_t pid, parent;
    const char *name;       /* after an exec or a rename */
    struct mapping mapping; /* of code */
};

/* Add threads or CPUs to it, and free it, as any perf_events. */
struct perf_events *lifecycle_new(bool inherit);

/*
 * Events on the whole machine whose descriptor is readable as soon as any process loads code or takes a name.
 * While nobody empties their small rings, they cost almost nothing. NULL if we may not have them.
 */
struct perf_events *lifecycle_new_wakeup(void);
/* Empties their rings, and returns whether there was anything. */
bool lifecycle_clear_wakeup(struct perf_events *events);

/* In order of time. A change lasts only for the call. */
typedef void change_handler(void *context, const struct change *change);
void lifecycle_drain(struct perf_events *events, change_handler *handle, void *context);
