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
void histogram_add_zeros(struct histogram *histogram, uint64_t count);

#define FIXED_BUCKET_COUNT 18

struct bucket_bound {
    uint64_t ns;
    const char *seconds;
};

/*
 * In place of histogram_add(), for exact counts at given bounds in less memory. The last bound must be
 * UINT64_MAX. pages[0] then holds the buckets, and there are no percentiles.
 */
void histogram_add_fixed(struct histogram *histogram, const struct bucket_bound bounds[FIXED_BUCKET_COUNT],
                         uint64_t value);
/* Neither may have fixed buckets. */
void histogram_merge(struct histogram *histogram, const struct histogram *other);
void histogram_free(struct histogram *histogram);

/* Nearest rank. These three give 0 for an empty histogram. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
uint64_t histogram_at_rank(const struct histogram *histogram, uint64_t rank); /* from 1 */
double histogram_mean(const struct histogram *histogram);

/* How many values lie in the bucket of `least` or above it. */
uint64_t histogram_count_from(const struct histogram *histogram, uint64_t least);
