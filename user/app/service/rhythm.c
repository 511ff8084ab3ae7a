#include "app/service/rhythm.h"

#define PERIOD_NS (125 * NS_PER_MS)
/* A few periods can look regular by chance. */
#define EARLY_PERIODS 32
#define CHANGED_AFTER_VALUES 3
#define CHANGED_AFTER_NS NS_PER_S
/* Random arrivals pass the usual limit for outliers many times an hour. */
#define SPREAD_TIMES 3

/* Frames that queued up behind one stall are late in a row too, but not for long. */
static void add_late(struct rhythm *rhythm, uint64_t time)
{
    if (rhythm->late_count++ == 0)
        rhythm->late_since = time;
    rhythm->period_start = time;
    if (rhythm->late_count < CHANGED_AFTER_VALUES || elapsed(rhythm->late_since, time) < CHANGED_AFTER_NS)
        return;
    rhythm->baseline.measures[MEASURE_LATENCY] = (struct sample_window){0};
    rhythm->period_start = rhythm->period_worst = rhythm->early_worst = rhythm->late_count = 0;
}

void rhythm_add(struct rhythm *rhythm, uint64_t time, uint64_t value_ns, bool late)
{
    const struct sample_window *periods = &rhythm->baseline.measures[MEASURE_LATENCY];

    baseline_add(&rhythm->baseline, MEASURE_INTERVAL, value_ns);
    if (late) {
        add_late(rhythm, time);
        return;
    }
    if (!rhythm->period_start)
        rhythm->period_start = elapsed(value_ns, time);
    rhythm->period_worst = MAX(rhythm->period_worst, value_ns);
    rhythm->early_worst = periods->count < EARLY_PERIODS ? MAX(rhythm->early_worst, value_ns) : 0;
    if (elapsed(rhythm->period_start, time) < PERIOD_NS)
        return;
    baseline_add(&rhythm->baseline, MEASURE_LATENCY, rhythm->period_worst);
    rhythm->period_start = time;
    rhythm->period_worst = rhythm->late_count = 0;
}

void rhythm_free(struct rhythm *rhythm)
{
    baseline_free(&rhythm->baseline);
}

uint64_t rhythm_median(struct rhythm *rhythm)
{
    return window_median(baseline_get(&rhythm->baseline, MEASURE_INTERVAL, BASELINE_FRESH));
}

const struct sample_window *rhythm_periods(struct rhythm *rhythm)
{
    return baseline_get(&rhythm->baseline, MEASURE_LATENCY, BASELINE_FRESH);
}

uint64_t rhythm_limit(struct rhythm *rhythm, double times)
{
    const struct sample_window *periods = rhythm_periods(rhythm);

    if (!periods)
        return 0;

    uint64_t spread = elapsed(periods->median, periods->outlier_limit);
    struct slow_rule rule = {.times = times, .margin_ns = MAX(LEAST_STALL_NS, SPREAD_TIMES * spread)};
    return MAX(slow_limit(periods, rule), rhythm->early_worst * 3 / 2);
}
