/* The loop that runs a model: its threads, the other models that they run, and where their time goes. */
#pragma once

#include "analysis/report/state.h"

/* What a sleep between tasks is for, as far as its place and lengths tell. */
enum sleep_kind {
    SLEEP_UNKNOWN,
    SLEEP_FOR_INPUT, /* it is shorter after slower tasks */
    SLEEP_FOR_WORK,  /* the threads of a pool take turns */
    SLEEP_BLOCKED,   /* it is as long after slower tasks */
    SLEEP_KIND_COUNT
};

#define LOOP_MEMBER_LIMIT 64

struct sleep_place {
    const struct hotspot *hotspot; /* NULL if there is none */
    double share;                  /* of the loop's sleep, or of all the feeder's time */
};

/* The thread that wakes the loop from its wait for input. */
struct loop_feeder {
    struct track track;       /* all zeros if none is known */
    double running, waiting;  /* shares of its time */
    struct sleep_place sleep; /* its longest */
    bool is_limit;            /* it has no time to spare */
};

/* A time is a calling thread's mean for one task of the model, while the model is in use. */
struct loop {
    const struct caller *caller; /* with most of the model's tasks; NULL if none is remembered */
    size_t threads;              /* 0 if they are short-lived or unknown: a process then counts as one */
    struct track members[LOOP_MEMBER_LIMIT]; /* the threads whose samples count */
    size_t member_count;
    double cycle_ns; /* the sum of the next three */
    struct loop_model {
        const struct model *model;
        double ns;
    } models[CALLER_MODEL_LIMIT]; /* the model itself first */
    double failed_ns, outside_ns;
    size_t model_count;

    bool has_states, wakeups_unseen;
    bool states_are_sampled;                  /* and samples never show a wake-up, whatever the kernel */
    double running_ns, waiting_ns, asleep_ns; /* of `outside_ns` */
    double idle_ns; /* the sleep that can be for input; without states, the most that this can be */
    double sleep_ns[SLEEP_KIND_COUNT];           /* `asleep_ns` by its kind, if it was sampled; else zeros */
    struct sleep_place places[SLEEP_KIND_COUNT]; /* the largest of each kind */
    struct loop_feeder feeder;
    bool waits_in_stage;   /* for most of `idle_ns`, such as in the call that gets a picture */
    bool idle_is_measured; /* by thread states, or by the stages that get the input */
    enum sleep_kind sleep;
    bool likely_input;         /* for SLEEP_UNKNOWN */
    double frame_ns, spare_ns; /* if it waits for input: how often that comes, and how much of that is idle */
};

void loop_measure(struct loop *loop, const struct report *report, const struct model *model);
enum sleep_kind sleep_kind_by_vote(uint64_t absorbed, uint64_t added);
bool loop_is_paced(const struct loop *loop);
bool loop_has_time_to_spare(const struct loop *loop);
bool loop_runs_model(const struct loop *loop, const char *name);
