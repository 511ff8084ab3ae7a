#include "analysis/stats/histogram.h"

#include <stdlib.h>

#include "lib/base/memory.h"

#define SLOTS (1U << HISTOGRAM_SLOT_BITS)

struct bucket {
    unsigned page, slot;
};

static struct bucket bucket_of(uint64_t value)
{
    if (value < SLOTS)
        return (struct bucket){0, value};

    unsigned shift = 63 - __builtin_clzll(value) - HISTOGRAM_SLOT_BITS;
    return (struct bucket){shift + 1, (value >> shift) % SLOTS};
}

static uint64_t middle_of(unsigned page, unsigned slot)
{
    if (page == 0)
        return slot;

    uint64_t width = 1ULL << (page - 1);
    return (SLOTS + slot) * width + width / 2;
}

static inline void count_value(struct histogram *histogram, struct bucket bucket, size_t slots,
                               uint64_t value)
{
    if (!histogram->pages[bucket.page])
        histogram->pages[bucket.page] = allocate(slots * sizeof(uint64_t));
    histogram->pages[bucket.page][bucket.slot]++;
    histogram->min = histogram->count++ ? MIN(histogram->min, value) : value;
    histogram->max = MAX(histogram->max, value);
    histogram->sum += value;
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
    count_value(histogram, bucket_of(value), SLOTS, value);
}

void histogram_add_zeros(struct histogram *histogram, uint64_t count)
{
    if (!count)
        return;
    histogram_add(histogram, 0);
    histogram->pages[0][0] += count - 1;
    histogram->count += count - 1;
}

void histogram_add_fixed(struct histogram *histogram, const struct bucket_bound bounds[FIXED_BUCKET_COUNT],
                         uint64_t value)
{
    unsigned slot = 0;

    while (value > bounds[slot].ns)
        slot++;
    count_value(histogram, (struct bucket){0, slot}, FIXED_BUCKET_COUNT, value);
}

void histogram_merge(struct histogram *histogram, const struct histogram *other)
{
    if (!other->count)
        return;
    for (size_t page = 0; page < COUNT_OF(other->pages); page++) {
        if (other->pages[page] && !histogram->pages[page])
            histogram->pages[page] = allocate(SLOTS * sizeof(uint64_t));
        for (unsigned slot = 0; other->pages[page] && slot < SLOTS; slot++)
            histogram->pages[page][slot] += other->pages[page][slot];
    }
    histogram->min = histogram->count ? MIN(histogram->min, other->min) : other->min;
    histogram->max = MAX(histogram->max, other->max);
    histogram->count += other->count;
    histogram->sum += other->sum;
}

void histogram_free(struct histogram *histogram)
{
    for (size_t page = 0; page < COUNT_OF(histogram->pages); page++)
        free(histogram->pages[page]);
    *histogram = (struct histogram){0};
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    return histogram_at_rank(histogram, (histogram->count * percent + 99) / 100);
}

uint64_t histogram_at_rank(const struct histogram *histogram, uint64_t rank)
{
    uint64_t seen = 0;

    if (rank <= 1)
        return histogram->min;
    for (unsigned page = 0; rank < histogram->count && page < COUNT_OF(histogram->pages); page++) {
        for (unsigned slot = 0; histogram->pages[page] && slot < SLOTS; slot++) {
            seen += histogram->pages[page][slot];
            if (seen >= rank)
                return clamp(middle_of(page, slot), histogram->min, histogram->max);
        }
    }
    return histogram->max;
}

double histogram_mean(const struct histogram *histogram)
{
    return histogram->count ? histogram->sum / histogram->count : 0;
}

uint64_t histogram_count_from(const struct histogram *histogram, uint64_t least)
{
    struct bucket first = bucket_of(least);
    uint64_t count = 0;

    if (least <= histogram->min)
        return histogram->count;
    for (unsigned page = first.page; page < COUNT_OF(histogram->pages); page++) {
        for (unsigned slot = page == first.page ? first.slot : 0; histogram->pages[page] && slot < SLOTS;
             slot++)
            count += histogram->pages[page][slot];
    }
    return count;
}
