/*
 * How far a figure may be off by chance, as a 99% confidence interval.
 *
 * Neighbouring tasks are alike: a busy moment slows several in a row. So the spread is taken between batches
 * of consecutive values, not between single values. This is the method of batch means.
 */
#pragma once

#include <math.h>

#include "analysis/stats/histogram.h"

#define BATCH_LIMIT 16
#define LEAST_NOISE_VALUES 20

struct batch {
    double sum, count;
};

/* All zeros is empty. When the batches are full, each two become one. */
struct batches {
    uint64_t count;
    unsigned doublings;
    struct batch all[BATCH_LIMIT];
    struct histogram *values; /* of each batch; NULL unless percentiles are wanted */
};

/* How far below and above a figure the truth may lie. The two differ only for a percentile. */
struct noise {
    double below, above;
};

/* The values are too few to tell. */
#define UNKNOWN_NOISE ((struct noise){NAN, NAN})

/* Call it before the first value. */
void batches_keep_percentiles(struct batches *batches);
void batches_add(struct batches *batches, uint64_t value);
void batches_free(struct batches *batches);

/* Of the total sum divided by the total count. */
struct noise noise_of_ratio(const struct batch *batches, size_t count);
struct noise noise_of_mean(const struct batches *batches);
struct noise noise_of_percentile(const struct batches *batches, unsigned percent);
