/* What is usual for a model: the middle and the spread of its latest tasks. */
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

/* A time, or a multiple of what is usual. All zeros is off. */
struct limit {
    uint64_t ns;
    double times;
};

struct samples {
    float ring[BASELINE_WINDOW];
    uint64_t count, count_at_update;
    uint64_t median;
    uint64_t outlier_limit; /* the usual spread ends here */
};

/* All zeros knows nothing yet. */
struct baseline {
    struct samples measures[MEASURE_COUNT];
    struct histogram latencies, intervals; /* since the beginning */
};

static inline void samples_add(struct samples *samples, float value)
{
    samples->ring[samples->count++ % BASELINE_WINDOW] = value;
}

/* The measure with its median and fence, which may be some tasks old; NULL if it has too few samples. */
const struct samples *baseline_get(struct baseline *baseline, int measure);
/* The same, brought up to date, which costs more. */
const struct samples *baseline_get_fresh(struct baseline *baseline, int measure);

/* Whether values of `least` or more come back so often that they are part of the workload. */
bool samples_recur(const struct samples *samples, uint64_t least);
/* Whether pauses like this one are the model's rhythm, as with a burst of tasks for each frame. */
bool baseline_is_regular_pause(const struct baseline *baseline, uint64_t interval);

void baseline_free(struct baseline *baseline);
