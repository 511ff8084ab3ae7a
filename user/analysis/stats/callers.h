/* Where the time of each calling thread goes. An instant counts once: for one task, or as outside of all. */
#pragma once

#include "analysis/stats/models.h"
#include "model/stage.h"

#define CALLER_MODEL_LIMIT 16
/* A thread with fewer tasks may be one of many that each live for a frame. */
#define LASTING_THREAD_TASKS 16
/* A shorter sleep does not end a round: the runtime's own locks cause such sleeps. */
#define LEAST_SLEEP_NS NS_PER_MS

struct caller_model {
    const struct model *model;
    uint64_t tasks;
    uint64_t ns; /* in those that had a result */
};

/* Sums over the time outside of tasks, as far as the thread's states are known. */
struct outside_states {
    double all_ns, running_ns, waiting_ns;
    bool wakeups_unseen; /* so a wait for a CPU may look like sleep */
};

/*
 * A round is some tasks and the sleep after them. A thread that waits for input sleeps less after slower
 * tasks. One that sleeps in a write or for a fixed time does not. Without thread states, all of the time
 * between tasks stands for the sleep.
 */
struct round {
    const struct model *first_model;
    uint64_t work_ns, sleep_ns;
    bool works_meanwhile; /* the thread did not just wait for its tasks, so their time may delay nothing */
};

struct rounds {
    uint64_t count;
    uint64_t absorbed, added; /* rounds whose sleep made up for a change in their tasks' time, or did not */
};

/* Counts whether the sleep of `round` made up for the change in its work since `last`. */
void rounds_compare(struct rounds *rounds, const struct round *last, const struct round *round);

/* A thread; or, with a `thread` of 0, all threads of a process taken as one. */
struct caller {
    uint32_t pid, thread;
    uint64_t tasks;
    struct caller_model models[CALLER_MODEL_LIMIT]; /* further models count for the last */
    size_t model_count;
    uint64_t failed_ns;      /* in tasks that failed, timed out or were cancelled */
    uint64_t input_ns;       /* in stages that get a frame from a camera */
    uint64_t later_input_ns; /* the same since its last task; it counts once another task follows */
    uint64_t skipped_frames; /* by that camera */
    struct outside_states states;
    struct rounds rounds;

    struct span active;      /* in the current capture */
    struct span last_active; /* in the latest earlier capture that had it */
    uint64_t earlier_active_ns;
    struct span failed_wait; /* the latest */
    struct round round, last_round;
    uint64_t last_start, last_result, usual_sleep_ns;
    struct coverage in_tasks;
};

/* All zeros has seen nothing. */
struct callers {
    struct table by_thread;
    ARRAY(struct caller *) list;
    struct table failed_waits; /* the end of each task's latest */
    bool has_failed_waits;
};

/* A task that is never released comes only at the end, so its caller's wait is counted at once. */
void callers_count_call(struct callers *callers, const struct call *call, struct span selected);
/*
 * Returns `task`, or `copy` with `failed_at` set. `between_ns` runs from the last result, so it includes a
 * wait that failed. In the copy, it does not.
 */
const struct task *callers_correct_task(struct callers *callers, const struct task *task, struct task *copy);
void callers_count_task(struct callers *callers, const struct task *task, const struct model *model);
void callers_count_stage(struct callers *callers, const struct stage *stage);
/* The next capture may be from any time, even another boot. */
void callers_begin_capture(struct callers *callers);
void callers_free(struct callers *callers);

/* While a result is ready and not asked for, the thread is busy with something else. */
struct span task_working_span(const struct task *task);
/* How many of the model's tasks it submitted. */
uint64_t caller_tasks_of(const struct caller *caller, const struct model *model);

static inline struct span caller_last_span(const struct caller *caller)
{
    return caller->active.to ? caller->active : caller->last_active;
}

static inline uint64_t caller_time_in_use(const struct caller *caller)
{
    return caller->earlier_active_ns + span_length(caller->active);
}
