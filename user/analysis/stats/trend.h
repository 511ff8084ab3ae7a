/* How a model's tasks change through one capture, from an even sample of them in fixed memory. */
#pragma once

#include "lib/base/memory.h"
#include "model/core.h"
#include "model/task.h"

#define TREND_END_TASKS 15

/* The five parts come first. */
enum trend_value {
    TREND_LATENCY = PART_COUNT,
    TREND_OWN_CODE, /* the caller's time on a CPU since its last task */
    TREND_VALUE_COUNT
};

struct trend_sample {
    uint64_t start;
    float ns[TREND_VALUE_COUNT];
};

/* All zeros is an empty one. */
struct trend {
    uint64_t count;                     /* of tasks with a result */
    unsigned halvings;                  /* one task in 2^halvings is a sample */
    ARRAY(struct trend_sample) samples; /* in order of arrival */
    struct trend_sample first[TREND_END_TASKS], last[TREND_END_TASKS]; /* `last` is a ring */
    struct span starts, results;
    struct span last_task;
    uint32_t last_pid;
    int64_t last_id;
};

/* A gradual rise. Each end is the median of the first or the last few tasks. */
struct drift {
    int value; /* the part, or the enum trend_value, that grew most */
    uint64_t from_ns, to_ns;
    uint64_t latency_from_ns, latency_to_ns;
    double in_flight_from, in_flight_to; /* tasks, on average */
    uint64_t length_ns;
};

/* The task must have a latency. */
void trend_add(struct trend *trend, const struct task *task);
/* False if nothing grew, or if it grew in one step. */
bool trend_find_drift(const struct trend *trend, struct drift *drift);
/* Leaves it empty. */
void trend_clear(struct trend *trend);
