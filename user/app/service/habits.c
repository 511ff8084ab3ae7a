#include "app/service/habits.h"

#include <stdlib.h>

#define HABIT_LIMIT 256
#define CALLER_LIMIT 2048

/* These hold for multiples only. A time is taken as it was given. */
#define WARM_UP_TASKS 3
#define LEAST_SLOW_EXCESS_NS (2 * NS_PER_MS)
#define LEAST_SILENCE_NS (2 * NS_PER_S)
#define STEADY_TASKS 16
#define STEADY_FOR_NS NS_PER_S

static void free_habit(void *value)
{
    struct habit *habit = value;

    baseline_free(&habit->baseline);
    free(habit);
}

/* When there are too many, all are learned anew: that takes a few tasks, and drops those long gone. */
struct habit *habits_model(struct habits *habits, const char *model)
{
    struct habit *habit = table_get(&habits->models, 0, (uintptr_t)model);

    if (habit)
        return habit;
    if (table_count(&habits->models) >= HABIT_LIMIT)
        habits_free(habits);
    table_put(&habits->models, 0, (uintptr_t)model, habit = allocate(sizeof(*habit)));
    habit->model = model;
    habit->rules = settings_rules_for(habits->settings, model);
    return habit;
}

struct caller *habits_caller(struct habits *habits, uint32_t pid, const char *model)
{
    struct caller *caller = table_get(&habits->callers, pid, (uintptr_t)model);

    if (caller)
        return caller;
    if (table_count(&habits->callers) >= CALLER_LIMIT)
        table_clear(&habits->callers, free);
    table_put(&habits->callers, pid, (uintptr_t)model, caller = allocate(sizeof(*caller)));
    return caller;
}

static bool renew_rules(void *settings, uint64_t group, uint64_t model, void *value)
{
    struct habit *habit = value;

    (void)group, (void)model;
    habit->rules = settings_rules_for(settings, habit->model);
    return false;
}

void habits_reload(struct habits *habits)
{
    table_sweep(&habits->models, renew_rules, (void *)habits->settings);
}

void habits_free(struct habits *habits)
{
    table_clear(&habits->models, free_habit);
    table_clear(&habits->callers, free);
}

void habit_learn(struct habit *habit, struct caller *caller, const struct task *task)
{
    struct samples *measures = habit->baseline.measures;

    if (task_has_latency(task))
        samples_add(&measures[MEASURE_LATENCY], task->result - task->start);
    for (enum part part = 0; task_has_parts(task) && part < PART_COUNT; part++)
        samples_add(&measures[part], task->part_ns[part]);
    if (caller->tasks++ == 0) {
        caller->first_start = task->begin;
    } else if (task->begin > caller->last_start) {
        samples_add(&measures[MEASURE_INTERVAL], task->begin - caller->last_start);
        histogram_add(&habit->baseline.intervals, task->begin - caller->last_start);
    }
    caller->last_start = MAX(caller->last_start, task->begin);
    caller->last_seen = MAX(caller->last_seen, task->end);
    caller->silent = false;
}

uint64_t habit_usual(struct habit *habit, int measure)
{
    const struct samples *samples = baseline_get_fresh(&habit->baseline, measure);

    return samples ? samples->median : 0;
}

uint64_t habit_slow_limit(struct habit *habit, const struct caller *caller)
{
    const struct limit *limit = &habit->rules.slow;

    if (!limit->times || caller->tasks < WARM_UP_TASKS)
        return limit->ns;

    uint64_t usual = habit_usual(habit, MEASURE_LATENCY);
    return usual ? MAX((uint64_t)(usual * limit->times), usual + LEAST_SLOW_EXCESS_NS) : 0;
}

uint64_t habit_silent_limit(struct habit *habit, const struct caller *caller)
{
    const struct limit *limit = &habit->rules.silent;

    if (!limit->times || caller->tasks < STEADY_TASKS ||
        caller->last_start - caller->first_start < STEADY_FOR_NS)
        return limit->ns;
    return MAX((uint64_t)(habit_usual(habit, MEASURE_INTERVAL) * limit->times), LEAST_SILENCE_NS);
}
