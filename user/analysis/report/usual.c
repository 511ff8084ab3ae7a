#include "analysis/report/usual.h"

#include <string.h>

#define STALE_AFTER 2048
#define FRESH_FOR 32

#define FENCE_QUARTILE_RANGES 3
#define GAP_TIMES_P95 3
#define RECURRING_EPISODES 8
#define RECURRING_ONE_IN 16
#define RHYTHM_PAUSES 8
#define RHYTHM_SHARE 0.25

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

static void sum_up(struct samples *samples, int measure)
{
    int last = MIN(samples->count, USUAL_WINDOW) - 1;
    float values[USUAL_WINDOW];

    memcpy(values, samples->ring, sizeof(values));
    float p95 = select_rank(values, last + 1, last * 95 / 100);
    float p75 = select_rank(values, last * 95 / 100 + 1, last * 3 / 4);
    samples->median = select_rank(values, last * 3 / 4 + 1, last / 2);
    float p25 = select_rank(values, last / 2 + 1, last / 4);

    /* Arrivals have a long tail even when nothing is wrong. */
    samples->fence =
        measure == MEASURE_INTERVAL ? GAP_TIMES_P95 * p95 : p75 + FENCE_QUARTILE_RANGES * (p75 - p25);
    samples->count_when_summed_up = samples->count;
}

static const struct samples *get(struct usual *usual, int measure, uint64_t age_limit)
{
    struct samples *samples = &usual->measures[measure];
    uint64_t age = samples->count - samples->count_when_summed_up;

    if (samples->count < USUAL_LEAST_SAMPLES)
        return NULL;
    if (age >= MIN(age_limit, samples->count_when_summed_up))
        sum_up(samples, measure);
    return samples;
}

const struct samples *usual_get(struct usual *usual, int measure)
{
    return get(usual, measure, STALE_AFTER);
}

const struct samples *usual_get_fresh(struct usual *usual, int measure)
{
    return get(usual, measure, FRESH_FOR);
}

bool samples_recur(const struct samples *samples, uint64_t least)
{
    size_t count = MIN(samples->count, USUAL_WINDOW), episodes = 0, high = 0;
    float bound = least;

    for (size_t i = 0; i < count; i++) {
        high += samples->ring[i] >= bound;
        episodes += samples->ring[i] >= bound && (i == 0 || samples->ring[i - 1] < bound);
    }
    return episodes >= RECURRING_EPISODES && high * RECURRING_ONE_IN > count;
}

bool usual_is_rhythm(const struct usual *usual, uint64_t interval)
{
    uint64_t pauses = histogram_count_from(&usual->intervals, interval / 2);

    return pauses >= RHYTHM_PAUSES && (double)pauses * interval >= RHYTHM_SHARE * usual->intervals.sum;
}

void usual_free(struct usual *usual)
{
    histogram_free(&usual->latencies);
    histogram_free(&usual->intervals);
}
