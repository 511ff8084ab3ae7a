/*
 * The one model of a task, whatever runtime or file it came from. Times are CLOCK_MONOTONIC nanoseconds,
 * and a time of 0 was not seen. Text comes from base/names.h or is a literal, so it may be kept.
 */
#pragma once

#include "lib/base/common.h"

#define CORE_LIMIT 8
#define NO_CORE (-1)
#define NO_TASK (-1)

/* What a task is called when its model is unknown. */
#define UNKNOWN_MODEL "(unknown)"

#define STATUS_OK "ok"
#define STATUS_TIMEOUT "timeout"
#define STATUS_CANCELLED "cancelled"
#define STATUS_PARTIAL "partial"

/* Weakest first. */
enum pairing {
    PAIRING_NONE,
    PAIRING_ORDER,
    PAIRING_INPUT,
    PAIRING_EXACT
};

/* In order of precedence: an instant goes to the first part that applies. */
enum part {
    PART_BPU,
    PART_CPU,
    PART_QUEUE,
    PART_PICKUP,
    PART_SCHEDULE,
    PART_COUNT
};

extern const char *const pairing_names[PAIRING_EXACT + 1];
extern const char *const part_names[PART_COUNT];

enum step_kind {
    STEP_FC,
    STEP_OPERATOR
};

/* A FunctionCall or a CPU operator. */
struct step {
    enum step_kind kind;
    uint32_t pid;
    uint32_t thread;  /* that handed it over, or ran it */
    int core;         /* FC: from 0, or NO_CORE */
    const char *name; /* operator */
    uint64_t ready;   /* FC: since when the runtime held it back */
    uint64_t begin;   /* the hand-over, or the operator's start */
    uint64_t start;   /* FC: when it got its core; operator: as `begin` */
    uint64_t end;
    uint64_t noticed;     /* FC: when the runtime read its completion */
    uint64_t estimate_ns; /* FC: the compiler's, or 0 */
};

/* What the scheduler did with a task's threads. */
struct task_states {
    bool has_wait, has_between, has_late;
    uint32_t waiter;  /* the thread that the task waited longest for, while that waited for a CPU; or 0 */
    uint64_t wait_ns; /* that long */
    uint64_t between_running_ns, between_waiting_ns; /* of `between_ns`; the rest was asleep */
    uint64_t late_running_ns, late_waiting_ns;       /* the same, of `late_ns` */
};

struct task {
    uint32_t pid;
    uint32_t thread;        /* that submitted, or 0 */
    uint32_t result_thread; /* whose call, sent as an ITEM_CALL, returned the result; else 0 */
    int64_t id;
    const char *model;  /* NULL if unknown */
    const char *status; /* a STATUS_ text or an error's name; compare with strcmp() */

    bool has_request; /* the next three are known */
    int32_t priority;
    int64_t core_id;
    int64_t custom_id;

    uint64_t input; /* the address of its first input; 0 if unknown */

    enum pairing pairing;
    bool split_partial;
    bool model_guessed; /* its name was found in memory, not told by the runtime */
    bool refused;       /* the submit failed */
    bool submit_shown;  /* the call that started it was sent as an ITEM_CALL */

    uint64_t begin;     /* first seen: the entry of the first call that built it */
    uint64_t start;     /* the latency runs from here */
    uint64_t asked;     /* the entry of the first wait */
    uint64_t result;    /* to here */
    uint64_t release;   /* the entry of the release; 0 if it was never released */
    uint64_t end;       /* the release returned, or we stopped looking */
    uint64_t failed_at; /* its last wait that failed or timed out returned; only a report fills this in */

    bool has_between;
    uint64_t between_ns;
    uint64_t part_ns[PART_COUNT]; /* these two: if task_has_parts() */
    uint64_t late_ns;
    struct task_states states;

    const struct step *steps; /* by `begin` */
    size_t step_count;
};

/* C forbids even adding 0 to NULL, so a task without steps must point somewhere. */
static inline void task_set_steps(struct task *task, const struct step *steps, size_t count)
{
    static const struct step none[1];

    task->steps = steps ? steps : none;
    task->step_count = count;
}

static inline bool task_has_latency(const struct task *task)
{
    return task->start && task->result >= task->start;
}

static inline bool task_has_parts(const struct task *task)
{
    return task_has_latency(task) && task->pairing != PAIRING_NONE;
}

/*
 * We missed the call that names its model, as when tracing begins while it runs. It counts as a task, but
 * says nothing of any model. One that was seen to start and never finished is not cut: it may be stuck.
 */
bool task_is_cut(const struct task *task);

static inline const char *task_name(const struct task *task)
{
    return task->model ? task->model : UNKNOWN_MODEL;
}
