/* The kernel's and the processor's counts of what a selection did. */
#pragma once

#include "lib/perf/selection.h"

enum tally_kind {
    TALLY_CPU_TIME, /* in nanoseconds */
    TALLY_CONTEXT_SWITCHES,
    TALLY_MIGRATIONS,
    TALLY_PAGE_FAULTS,
    TALLY_MAJOR_FAULTS,
    TALLY_CYCLES,
    TALLY_INSTRUCTIONS,
    TALLY_BRANCH_MISSES,
    TALLY_CACHE_MISSES,
    TALLY_COUNT
};

enum tally_state {
    TALLY_NOT_SUPPORTED,
    TALLY_NOT_PERMITTED,
    TALLY_NOT_COUNTED, /* others held every hardware counter */
    TALLY_ESTIMATED,   /* scaled up from the time that it had a counter */
    TALLY_EXACT,
};

struct tally {
    enum tally_state state;
    uint64_t value;
};

struct counters;

/* `selection` must outlive the result. Says why it fails. */
struct counters *counters_open(const struct selection *selection);
void counters_close(struct counters *counters);

/* A command is counted from its exec on, and anything else from now. */
void counters_start(struct counters *counters);
void counters_stop(struct counters *counters, struct tally tallies[TALLY_COUNT]);

/* What read() gives for a counter. */
struct counter_reading {
    uint64_t value, enabled_ns, running_ns;
};

/* Adds one thread's or CPU's part to a tally that began as TALLY_EXACT. */
void tally_add(struct tally *tally, const struct counter_reading *reading);
