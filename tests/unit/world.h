/* A random run of either runtime, as the events that our probes would make of it, with the truth. */
#pragma once

#include "channel.h"
#include "lib/base/memory.h"
#include "model/task.h"

#define WORLD_PID 100
#define WORLD_MODELS 2

struct true_task {
    uint64_t begin, start, result, end; /* `result` is 0 if it had none */
    int model;
};

struct true_step {
    uint64_t begin;
    size_t task;
};

struct world {
    bool is_ucp, shares_inputs, has_trouble;
    int threads, cores;
    /*
     * If set, all threads run one model with these steps: b is a segment, other letters are operators, and
     * capitals vary in length. The runtime serves in order of readiness, but its threads and the callers
     * often have no CPU for some milliseconds.
     */
    const char *busy_model;

    ARRAY(union event_buffer) events; /* no two have the same time */
    ARRAY(struct true_task) tasks;    /* these two: in order of `begin` */
    ARRAY(struct true_step) steps;
};

extern const char *const world_model_names[WORLD_MODELS];

void world_seed(uint64_t seed);
uint64_t world_random(uint64_t limit);

/* Set the members above `events` before. */
void world_run(struct world *world, size_t tasks);
void world_free(struct world *world);
uint64_t world_model_handle(int model);
