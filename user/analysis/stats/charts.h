/* Figures over time, in a fixed number of bins that widen as the capture goes on. */
#pragma once

#include "analysis/stats/sensors.h"

#define BIN_COUNT 512

struct bin {
    double sum, least, most, last;
    uint64_t count;
};

struct series {
    const void *subject; /* a struct model (its latencies), core_use (its busy time) or sensor */
    struct bin bins[BIN_COUNT];
};

/* All zeros is empty. Times here are places on the axis, which leaves out the time between captures. */
struct charts {
    unsigned doublings;
    ARRAY(struct series *) series;
};

static inline uint64_t charts_bin_ns(const struct charts *charts)
{
    return NS_PER_MS << charts->doublings;
}

void charts_add_value(struct charts *charts, const void *subject, uint64_t place, double value);
void charts_add_busy(struct charts *charts, const void *core, struct span places);
/* Widens the bins until they reach `place`. */
void charts_reach(struct charts *charts, uint64_t place);
/* NULL if nothing was added. */
struct series *charts_find(const struct charts *charts, const void *subject);
void charts_free(struct charts *charts);

void bin_merge(struct bin *bin, const struct bin *later);
