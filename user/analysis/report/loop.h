/* The loop that runs a model: its threads, the other models that they run, and where their time goes. */
#pragma once

#include "analysis/report/state.h"

/* What a sleep between tasks is for, as far as its lengths tell. */
enum sleep_kind {
    SLEEP_UNKNOWN,
    SLEEP_FOR_INPUT, /* it is shorter after slower tasks */
    SLEEP_FOR_WORK,  /* the threads of a pool take turns */
    SLEEP_BLOCKED,   /* it is as long after slower tasks */
};

/* A time is a calling thread's mean for one task of the model, while the model is in use. */
struct loop {
    const struct caller *caller; /* with most of the model's tasks; NULL if none is remembered */
    size_t threads;              /* 0 if they are short-lived or unknown: a process then counts as one */
    double cycle_ns;             /* the sum of the next three */
    struct loop_model {
        const struct model *model;
        double ns;
    } models[CALLER_MODEL_LIMIT]; /* the model itself first */
    double failed_ns, outside_ns;
    size_t model_count;

    bool has_states, wakeups_unseen;
    double running_ns, waiting_ns, asleep_ns; /* of `outside_ns` */
    double idle_ns; /* `asleep_ns`; without states, `outside_ns`, which is the most that it can be */
    enum sleep_kind sleep;
    bool likely_input;         /* for SLEEP_UNKNOWN */
    double frame_ns, spare_ns; /* if it waits for input: how often that comes, and how much of that is idle */
};

void loop_measure(struct loop *loop, const struct report *report, const struct model *model);
bool loop_is_paced(const struct loop *loop);
bool loop_has_time_to_spare(const struct loop *loop);
bool loop_runs_model(const struct loop *loop, const char *name);
