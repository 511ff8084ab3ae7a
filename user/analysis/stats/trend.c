#include "analysis/stats/trend.h"

#include <stdlib.h>

#include "analysis/stats/coverage.h"
#include "analysis/stats/histogram.h"

#define SAMPLE_LIMIT 256
#define PERIODS 8
#define LEAST_TASKS 40
#define LEAST_END_TASKS 5
#define LEAST_LENGTH_NS NS_PER_S
#define LEAST_GROWTH 0.25
#define LEAST_BPU_GROWTH_NS NS_PER_MS
/* The other values also move with the load of the CPUs. */
#define LEAST_GROWTH_NS (5 * NS_PER_MS)
/* A change between two periods counts from this share of the whole growth. */
#define STEP_SHARE 0.08
#define LEAST_STEPS 3

void trend_add(struct trend *trend, const struct task *task)
{
    struct trend_sample sample = {.start = task->start};

    for (enum part part = 0; task_has_parts(task) && part < PART_COUNT; part++)
        sample.ns[part] = task->part_ns[part];
    sample.ns[TREND_LATENCY] = task->result - task->start;
    sample.ns[TREND_OWN_CODE] = task->states.has_between ? task->states.between_running_ns : 0;

    if (trend->count < TREND_END_TASKS)
        trend->first[trend->count] = sample;
    trend->last[trend->count % TREND_END_TASKS] = sample;
    if ((trend->count++ & ((1ULL << trend->halvings) - 1)) == 0)
        *array_append(&trend->samples) = sample;
    if (trend->samples.count == SAMPLE_LIMIT) {
        trend->samples.count /= 2;
        trend->halvings++;
        for (size_t i = 0; i < trend->samples.count; i++)
            trend->samples.items[i] = trend->samples.items[2 * i];
    }
    span_extend(&trend->starts, (struct span){task->start, task->start});
    span_extend(&trend->results, (struct span){task->result, task->result});
    trend->last_task = (struct span){task->start, task->result};
    trend->last_pid = task->pid;
    trend->last_id = task->id;
}

struct quartiles {
    double lower, median, upper;
};

static struct quartiles quartiles_of(const struct trend_sample *samples, size_t count, int value)
{
    struct histogram all = {0};

    for (size_t i = 0; i < count; i++)
        histogram_add(&all, (uint64_t)samples[i].ns[value]);

    struct quartiles result = {histogram_percentile(&all, 25), histogram_percentile(&all, 50),
                               histogram_percentile(&all, 75)};
    histogram_free(&all);
    return result;
}

static size_t period_start(const struct trend *trend, size_t period)
{
    return trend->samples.count * period / PERIODS;
}

static struct quartiles of_period(const struct trend *trend, size_t period, int value)
{
    size_t from = period_start(trend, period);

    return quartiles_of(trend->samples.items + from, period_start(trend, period + 1) - from, value);
}

/* How much the value grew from the first period to the last; 0 unless it grew gradually. */
static double gradual_growth(const struct trend *trend, int value)
{
    struct quartiles first = of_period(trend, 0, value), last = of_period(trend, PERIODS - 1, value);
    double growth = last.median - first.median, before = first.median;
    unsigned rises = 0;

    if (growth < (value == PART_BPU ? LEAST_BPU_GROWTH_NS : LEAST_GROWTH_NS) || last.lower <= first.upper)
        return 0;
    for (size_t period = 1; period < PERIODS; period++) {
        double median = of_period(trend, period, value).median;

        if (before - median > STEP_SHARE * growth)
            return 0;
        rises += median - before > STEP_SHARE * growth;
        before = median;
    }
    return rises >= LEAST_STEPS ? growth : 0;
}

/* In a short capture, many tasks would reach too far from its ends. */
static size_t end_tasks(const struct trend *trend)
{
    return clamp(trend->count / 32, LEAST_END_TASKS, TREND_END_TASKS);
}

static double at_start(const struct trend *trend, int value)
{
    return MIN(of_period(trend, 0, value).median, quartiles_of(trend->first, end_tasks(trend), value).median);
}

static double at_end(const struct trend *trend, int value)
{
    struct trend_sample last[TREND_END_TASKS] = {0};

    for (size_t age = 0; age < end_tasks(trend); age++)
        last[age] = trend->last[(trend->count - 1 - age) % TREND_END_TASKS];
    return MAX(of_period(trend, PERIODS - 1, value).median,
               quartiles_of(last, end_tasks(trend), value).median);
}

/* Little's law: the latency divided by the time between submits. */
static double in_flight(const struct trend *trend, size_t period)
{
    size_t from = period_start(trend, period), last = period_start(trend, period + 1) - 1;
    struct span starts = {0};

    for (size_t i = from; i <= last; i++)
        span_extend(&starts, (struct span){trend->samples.items[i].start, trend->samples.items[i].start});
    return of_period(trend, period, TREND_LATENCY).median * ((last - from) << trend->halvings) /
           MAX(span_length(starts), 1);
}

bool trend_find_drift(const struct trend *trend, struct drift *drift)
{
    double most = 0;
    int grown = -1;

    if (trend->count < LEAST_TASKS || span_length(trend->starts) < LEAST_LENGTH_NS)
        return false;

    bool has_parts = of_period(trend, 0, PART_BPU).median + of_period(trend, 0, PART_CPU).median > 0;
    for (int value = 0; value < TREND_VALUE_COUNT; value++) {
        double growth = value == TREND_LATENCY && has_parts ? 0 : gradual_growth(trend, value);

        if (growth > most) {
            most = growth;
            grown = value;
        }
    }
    if (grown < 0)
        return false;

    /* Time that only moved from one value to another slowed nothing. */
    double before = 0, after = 0;
    for (int value = TREND_LATENCY; value <= TREND_OWN_CODE; value++) {
        before += of_period(trend, 0, value).median;
        after += of_period(trend, PERIODS - 1, value).median;
    }
    if (MIN(most, after - before) < LEAST_GROWTH * before)
        return false;
    *drift = (struct drift){
        .value = grown,
        .from_ns = at_start(trend, grown),
        .to_ns = at_end(trend, grown),
        .latency_from_ns = at_start(trend, TREND_LATENCY),
        .latency_to_ns = at_end(trend, TREND_LATENCY),
        .in_flight_from = in_flight(trend, 0),
        .in_flight_to = in_flight(trend, PERIODS - 1),
        .length_ns = span_length(trend->starts),
    };
    return true;
}

void trend_clear(struct trend *trend)
{
    free(trend->samples.items);
    *trend = (struct trend){0};
}
