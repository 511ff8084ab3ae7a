#include "analysis/stats/baseline.h"

#include <string.h>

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

static void update_quantiles(struct sample_window *window, int measure)
{
    int last = MIN(window->count, BASELINE_WINDOW) - 1;
    float values[BASELINE_WINDOW];

    memcpy(values, window->ring, sizeof(values));
    float p95 = select_rank(values, last + 1, last * 95 / 100);
    float p75 = select_rank(values, last * 95 / 100 + 1, last * 3 / 4);
    window->median = select_rank(values, last * 3 / 4 + 1, last / 2);
    float p25 = select_rank(values, last / 2 + 1, last / 4);

    /* Arrivals have a long tail even when nothing is wrong. */
    window->outlier_limit =
        measure == MEASURE_INTERVAL ? GAP_TIMES_P95 * p95 : p75 + OUTLIER_QUARTILE_RANGES * (p75 - p25);
    window->count_at_update = window->count;
}

static const struct sample_window *updated(struct sample_window *window, int measure,
                                           enum freshness freshness)
{
    uint64_t age = window->count - window->count_at_update;

    if (window->count < BASELINE_LEAST_SAMPLES)
        return NULL;
    if (age >= MIN((uint64_t)freshness, window->count_at_update))
        update_quantiles(window, measure);
    return window;
}

const struct sample_window *baseline_get(struct baseline *baseline, int measure, enum freshness freshness)
{
    return updated(&baseline->measures[measure], measure, freshness);
}

const struct sample_window *window_get(struct sample_window *window, enum freshness freshness)
{
    return updated(window, MEASURE_LATENCY, freshness);
}

uint64_t slow_limit(const struct sample_window *window, struct slow_rule rule)
{
    if (!window)
        return 0;

    uint64_t limit = MAX((uint64_t)(window->median * rule.times), window->median + rule.margin_ns);
    return rule.outlier ? MAX(limit, window->outlier_limit) : limit;
}

uint64_t slow_excess(const struct sample_window *window, struct slow_rule rule, uint64_t value)
{
    return window && value > slow_limit(window, rule) ? value - window->median : 0;
}

int baseline_grown_part(struct baseline *baseline, const uint64_t part_ns[PART_COUNT], unsigned parts,
                        enum freshness freshness)
{
    int64_t most = INT64_MIN;
    int grown = -1;

    for (int part = 0; part < PART_COUNT; part++) {
        if (!(parts & 1U << part))
            continue;

        int64_t growth = growth_over(window_median(baseline_get(baseline, part, freshness)), part_ns[part]);
        if (growth > most) {
            most = growth;
            grown = part;
        }
    }
    return grown;
}

bool window_recurs(const struct sample_window *window, uint64_t least)
{
    size_t count = MIN(window->count, BASELINE_WINDOW), episodes = 0, high = 0;
    float bound = least;

    for (size_t i = 0; i < count; i++) {
        high += window->ring[i] >= bound;
        episodes += window->ring[i] >= bound && (i == 0 || window->ring[i - 1] < bound);
    }
    return episodes >= RECURRING_EPISODES && high * RECURRING_ONE_IN > count;
}

bool baseline_recurs(const struct baseline *baseline, int measure, uint64_t least)
{
    return window_recurs(&baseline->measures[measure], least);
}

bool frame_is_late(struct sample_window *latencies, uint64_t latency_ns)
{
    /* Most frames of a fast loop are too short to be late, and then no quantiles are computed. */
    if (latency_ns <= LATE_FRAME_RULE.margin_ns)
        return false;

    uint64_t excess = slow_excess(window_get(latencies, BASELINE_FRESH), LATE_FRAME_RULE, latency_ns);
    return excess && !window_recurs(latencies, latency_ns - excess / 2);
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
