/* The latest tasks in order of their starts, so that each can be checked with those before and after it. */
#pragma once

#include "analysis/stats/models.h"

#define TASKS_KEPT 4096
#define STEPS_KEPT 32768

struct past_step {
    uint64_t begin, start, end; /* an unfinished step ends with its task */
    const char *name;           /* NULL for a segment */
    int core;
    bool finished;
    bool ends_when_noticed; /* the driver gave no time, so `end` is when a thread read the completion */
};

enum outcome {
    OUTCOME_RESULT,
    OUTCOME_FAILED,
    OUTCOME_TIMED_OUT,
    OUTCOME_STUCK, /* it had not finished when we stopped looking */
    OUTCOME_UNKNOWN
};

struct past_task {
    struct model *model;
    const char *status;
    int64_t id, custom_id;
    struct span span; /* to its result, or else to the last that was seen of its work */
    uint64_t first_step, runs_before;
    uint32_t pid, thread;
    float part_ns[PART_COUNT], late_ns;
    float between_ns;
    struct task_states states;
    uint16_t step_count;
    uint8_t outcome;
    bool has_parts, has_request, refused, learned;
};

/* All zeros is an empty one. The counts run on; the arrays are rings. */
struct history {
    uint64_t task_count, checked_count, step_count;
    struct past_task tasks[TASKS_KEPT];
    struct past_step steps[STEPS_KEPT];
};

/* Puts it in its place among the tasks not yet checked. */
struct past_task *history_add(struct history *history, const struct task *task, struct model *model);

static inline const struct past_task *history_task(const struct history *history, uint64_t number)
{
    return &history->tasks[number % TASKS_KEPT];
}

static inline uint64_t history_oldest(const struct history *history)
{
    return elapsed(TASKS_KEPT, history->task_count);
}

/* NULL past the task's last step, or if its steps are forgotten. */
const struct past_step *history_step(const struct history *history, const struct past_task *task,
                                     size_t index);
const struct past_task *history_find(const struct history *history, uint32_t pid, int64_t id);
