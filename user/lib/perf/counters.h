/* The kernel's and the processor's counts of what a selection did. */
#pragma once

#include "lib/perf/selection.h"

enum count_kind {
    COUNT_CPU_TIME, /* in nanoseconds */
    COUNT_CONTEXT_SWITCHES,
    COUNT_MIGRATIONS,
    COUNT_PAGE_FAULTS,
    COUNT_MAJOR_FAULTS,
    COUNT_CYCLES,
    COUNT_INSTRUCTIONS,
    COUNT_BRANCH_MISSES,
    COUNT_CACHE_MISSES,
    COUNT_KINDS
};

enum count_state {
    COUNT_NOT_SUPPORTED,
    COUNT_NOT_PERMITTED,
    COUNT_NOT_COUNTED, /* others held every hardware counter */
    COUNT_ESTIMATED,   /* scaled up from the time that it had a counter */
    COUNT_EXACT,
};

struct counter_total {
    enum count_state state;
    uint64_t value;
};

struct counters;

/* `selection` must outlive the result. Says why it fails. */
struct counters *counters_open(const struct selection *selection);
void counters_close(struct counters *counters);

/* A command is counted from its exec on, and anything else from now. */
void counters_start(struct counters *counters);
void counters_stop(struct counters *counters, struct counter_total totals[COUNT_KINDS]);

/* What read() gives for a counter. */
struct counter_reading {
    uint64_t value, enabled_ns, running_ns;
};

/* Adds one thread's or CPU's part to a total that began as COUNT_EXACT. */
void counter_add(struct counter_total *total, const struct counter_reading *reading);
