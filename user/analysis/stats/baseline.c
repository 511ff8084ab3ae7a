#include "analysis/stats/baseline.h"

#include <string.h>

#define STALE_AFTER 2048
#define FRESH_FOR 32

#define OUTLIER_QUARTILE_RANGES 3
#define GAP_TIMES_P95 3
#define RECURRING_EPISODES 8
#define RECURRING_ONE_IN 16
#define REGULAR_PAUSES 8
#define REGULAR_PAUSE_SHARE 0.25

/* Hoare's selection. It leaves the smaller values before `rank`, so a lower rank can be sought there. */
static float select_rank(float *values, int count, int rank)
{
    for (int low = 0, high = count - 1; low < high;) {
        float pivot = values[rank];
        int left = low, right = high;

        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (values[right] > pivot)
                right--;
            if (left <= right) {
                float swapped = values[left];

                values[left++] = values[right];
                values[right--] = swapped;
            }
        }
        low = right < rank ? left : low;
        high = rank < left ? right : high;
    }
    return values[rank];
}

static void update_quantiles(struct samples *samples, int measure)
{
    int last = MIN(samples->count, BASELINE_WINDOW) - 1;
    float values[BASELINE_WINDOW];

    memcpy(values, samples->ring, sizeof(values));
    float p95 = select_rank(values, last + 1, last * 95 / 100);
    float p75 = select_rank(values, last * 95 / 100 + 1, last * 3 / 4);
    samples->median = select_rank(values, last * 3 / 4 + 1, last / 2);
    float p25 = select_rank(values, last / 2 + 1, last / 4);

    /* Arrivals have a long tail even when nothing is wrong. */
    samples->outlier_limit =
        measure == MEASURE_INTERVAL ? GAP_TIMES_P95 * p95 : p75 + OUTLIER_QUARTILE_RANGES * (p75 - p25);
    samples->count_at_update = samples->count;
}

static const struct samples *get(struct baseline *baseline, int measure, uint64_t age_limit)
{
    struct samples *samples = &baseline->measures[measure];
    uint64_t age = samples->count - samples->count_at_update;

    if (samples->count < BASELINE_LEAST_SAMPLES)
        return NULL;
    if (age >= MIN(age_limit, samples->count_at_update))
        update_quantiles(samples, measure);
    return samples;
}

const struct samples *baseline_get(struct baseline *baseline, int measure)
{
    return get(baseline, measure, STALE_AFTER);
}

const struct samples *baseline_get_fresh(struct baseline *baseline, int measure)
{
    return get(baseline, measure, FRESH_FOR);
}

bool samples_recur(const struct samples *samples, uint64_t least)
{
    size_t count = MIN(samples->count, BASELINE_WINDOW), episodes = 0, high = 0;
    float bound = least;

    for (size_t i = 0; i < count; i++) {
        high += samples->ring[i] >= bound;
        episodes += samples->ring[i] >= bound && (i == 0 || samples->ring[i - 1] < bound);
    }
    return episodes >= RECURRING_EPISODES && high * RECURRING_ONE_IN > count;
}

bool baseline_is_regular_pause(const struct baseline *baseline, uint64_t interval)
{
    uint64_t pauses = histogram_count_from(&baseline->intervals, interval / 2);

    return pauses >= REGULAR_PAUSES &&
           (double)pauses * interval >= REGULAR_PAUSE_SHARE * baseline->intervals.sum;
}

void baseline_free(struct baseline *baseline)
{
    histogram_free(&baseline->latencies);
    histogram_free(&baseline->intervals);
}
