/*
 * The longest time that is usual for something that repeats, such as the wait for a loop's next task. It
 * is learned from the longest value of each short period, so the pause between bursts of tasks is usual.
 */
#pragma once

#include "analysis/stats/baseline.h"

/* A multiple calls nothing late that is less than this above the usual. */
#define LEAST_STALL_NS (50 * NS_PER_MS)

/* All zeros knows nothing yet. */
struct rhythm {
    struct baseline baseline;            /* intervals: each value. Latencies: the longest of each period */
    uint64_t period_start, period_worst; /* of the current period */
    uint64_t early_worst;                /* the longest value while there are few periods */
    uint64_t late_count, late_since;     /* since the last whole period with no late value */
};

/* A late value is not learned. If they keep coming, the rhythm has changed, and is learned again. */
void rhythm_add(struct rhythm *rhythm, uint64_t time, uint64_t value_ns, bool late);
void rhythm_free(struct rhythm *rhythm);

/* These return 0 while too little is known. The first is the median of all values. */
uint64_t rhythm_median(struct rhythm *rhythm);
/* The highest value that is not late. The less regular the values are, the higher it is. */
uint64_t rhythm_limit(struct rhythm *rhythm, double times);
/* The longest value of each period. */
const struct sample_window *rhythm_periods(struct rhythm *rhythm);
