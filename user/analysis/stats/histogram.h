/* A log-linear histogram: percentiles to 0.4%, in a kilobyte for each power of two that is used. */
#pragma once

#include "lib/base/common.h"

#define HISTOGRAM_SLOT_BITS 7

/* All zeros is an empty one. */
struct histogram {
    uint64_t count, min, max;
    double sum;
    uint64_t *pages[64 - HISTOGRAM_SLOT_BITS + 1];
};

void histogram_add(struct histogram *histogram, uint64_t value);
void histogram_free(struct histogram *histogram);

/* Nearest rank. These two give 0 for an empty histogram. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
double histogram_mean(const struct histogram *histogram);

/* How many values lie in the bucket of `least` or above it. */
uint64_t histogram_count_from(const struct histogram *histogram, uint64_t least);
