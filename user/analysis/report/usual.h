/* What is usual for a model: the middle and the spread of its latest tasks. */
#pragma once

#include "analysis/report/histogram.h"
#include "model/task.h"

#define USUAL_WINDOW 256
#define USUAL_LEAST_SAMPLES 8

/* The five parts come first. */
enum measure {
    MEASURE_LATENCY = PART_COUNT,
    MEASURE_INTERVAL, /* from one submit to the next in the same process */
    MEASURE_COUNT
};

struct samples {
    float ring[USUAL_WINDOW];
    uint64_t count, count_when_summed_up;
    uint64_t median;
    uint64_t fence; /* the usual spread ends here */
};

/* All zeros knows nothing yet. */
struct usual {
    struct samples measures[MEASURE_COUNT];
    struct histogram latencies, intervals; /* since the beginning */
};

static inline void samples_add(struct samples *samples, float value)
{
    samples->ring[samples->count++ % USUAL_WINDOW] = value;
}

/* The measure with its median and fence, which may be some tasks old; NULL if it has too few samples. */
const struct samples *usual_get(struct usual *usual, int measure);
/* The same, brought up to date, which costs more. */
const struct samples *usual_get_fresh(struct usual *usual, int measure);

/* Whether values of `least` or more come back so often that they are part of the workload. */
bool samples_recur(const struct samples *samples, uint64_t least);
/* Whether pauses like this one are the model's rhythm, as with a burst of tasks for each frame. */
bool usual_is_rhythm(const struct usual *usual, uint64_t interval);

void usual_free(struct usual *usual);
