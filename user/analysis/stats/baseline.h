/*
 * What is usual for a model, from its latest tasks, and the test for "slow". The report, the service and
 * --during all use it, each with its own slow_rule.
 */
#pragma once

#include "analysis/stats/histogram.h"
#include "model/task.h"

#define BASELINE_WINDOW 256
#define BASELINE_LEAST_SAMPLES 8

/* The five parts come first. */
enum measure {
    MEASURE_LATENCY = PART_COUNT,
    MEASURE_INTERVAL, /* from one submit to the next in the same process */
    MEASURE_COUNT
};

/* Quantiles are costly, so they are computed again only after this many new samples. */
enum freshness {
    BASELINE_FRESH = 32,
    BASELINE_CACHED = 2048
};

struct sample_window {
    float ring[BASELINE_WINDOW];
    uint64_t count, count_at_update;
    uint64_t median, outlier_limit;
};

/* All zeros knows nothing yet. */
struct baseline {
    struct sample_window measures[MEASURE_COUNT];
    struct histogram latencies, intervals; /* since the beginning */
};

/* As the user gives it: a time, or a multiple of the median. All zeros is off. */
struct limit {
    uint64_t ns;
    double times;
};

/* A value is slow if it is above the median and passes each test that is set. */
struct slow_rule {
    double times;       /* more than this multiple of the median */
    uint64_t margin_ns; /* more than this above the median */
    bool outlier;       /* outside the usual spread */
};

static inline void window_add(struct sample_window *window, float value)
{
    window->ring[window->count++ % BASELINE_WINDOW] = value;
}

static inline void baseline_add(struct baseline *baseline, int measure, float value)
{
    window_add(&baseline->measures[measure], value);
}

/* NULL if the measure has too few samples. */
const struct sample_window *baseline_get(struct baseline *baseline, int measure, enum freshness freshness);
/* The same, for a window of latencies that belongs to no model. */
const struct sample_window *window_get(struct sample_window *window, enum freshness freshness);
void baseline_free(struct baseline *baseline);

/* These three return 0 if `window` is NULL. */
static inline uint64_t window_median(const struct sample_window *window)
{
    return window ? window->median : 0;
}

/* The highest value that is not slow. */
uint64_t slow_limit(const struct sample_window *window, struct slow_rule rule);
/* How far a slow value is above the median; 0 if it is not slow. */
uint64_t slow_excess(const struct sample_window *window, struct slow_rule rule, uint64_t value);

/* A late frame is outside the usual spread, half as long again as the median, and 20 ms above it. */
#define LATE_FRAME_RULE ((struct slow_rule){.times = 1.5, .margin_ns = 20 * NS_PER_MS, .outlier = true})
/* By that rule, unless such frames come so often that they are part of the workload. */
bool frame_is_late(struct sample_window *latencies, uint64_t latency_ns);

/* For finding the part that grew most. With 9/10 of the median, the largest part wins if none grew. */
static inline int64_t growth_over(uint64_t median, uint64_t value)
{
    return value - median * 9 / 10;
}

#define ALL_PARTS ((1U << PART_COUNT) - 1)
/* The part that grew most, of those in the bit mask `parts`; -1 if that is empty. */
int baseline_grown_part(struct baseline *baseline, const uint64_t part_ns[PART_COUNT], unsigned parts,
                        enum freshness freshness);
/* Whether values of `least` or more come so often that they are part of the workload. */
bool baseline_recurs(const struct baseline *baseline, int measure, uint64_t least);
bool window_recurs(const struct sample_window *window, uint64_t least);
/* Whether the model often pauses this long, as with a burst of tasks for each camera frame. */
bool baseline_is_regular_pause(const struct baseline *baseline, uint64_t interval);
