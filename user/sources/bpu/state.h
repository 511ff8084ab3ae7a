/* What the decoder remembers. For this folder only. */
#pragma once

#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "model/core.h"
#include "model/item.h"
#include "model/stream.h"
#include "sources/bpu/events.h"
#include "sources/bpu/thread_states.h"

#define TASK_INPUT_LIMIT 8
#define NO_RUN_INSTANCE (-1)
#define CORE_OFFSET_GUESSES 2
#define UNNAMED_OPERATOR "(operator)"

/* A step on its way. It belongs to its task or, having none, is freed once it is settled. */
struct work {
    struct step step;
    struct program *program;
    struct live_task *task;
    enum {
        WORK_RUNNING,
        WORK_ENDED, /* an FC that waits for its turn under the queue rule */
        WORK_SETTLED
    } state;
    uint64_t key; /* the interrupt id, or UCP's operator */
    enum pairing pairing;
    bool in_core_queue;

    /* DNN 1.x. */
    uint32_t driver_priority;
    uint64_t signature;   /* the same for the same step of a model */
    uint64_t place;       /* see dnn1_transitions.h */
    int64_t run_instance; /* libhbrt's */
    bool continues;       /* the run instance of the FC before it, so the two have one owner */
    bool by_input;
    bool pinned; /* its owner is no guess from the order of steps */

    /* UCP. */
    int32_t core_guesses[CORE_OFFSET_GUESSES];
};

typedef ARRAY(struct work *) work_array;

struct live_task {
    struct task task; /* `status` is NULL until there is an outcome; steps are in `works` */
    uint64_t handle;  /* 0 until the submit returns it */
    work_array works;
    uint64_t first_model, models_key;
    size_t model_count;
    uint64_t callback_set_at, done_at, lost_at;
    bool timed_out; /* the last wait did */
    bool unseen;    /* it began before we saw it */
    bool damaged;   /* events were lost during its life */
    bool hidden;    /* the runtime's own, such as loading a model */
    bool closed;    /* it only waits for its works to settle */

    /* DNN 1.x. */
    uint64_t inputs[TASK_INPUT_LIMIT];
    size_t input_count;
    bool is_phantom; /* see dnn1_phantoms.h */

    /* UCP. */
    bool synchronous;
    bool outcome_presumed; /* from "task done", unless its callback is seen next */
    int32_t operator_error;
};

struct open_call {
    uint16_t type;
    bool is_inner;      /* made by a call of the same kind, which stands for both */
    bool before_loss;   /* so its return may be gone */
    bool may_tail_call; /* so another probed function may take over its stack frame, and return for both */
    uint64_t entry_sp, begin, subject;
    int64_t task_id;
};

struct thread {
    uint32_t tid;
    char name[EVENT_NAME_SIZE];
    ARRAY(struct open_call) calls;
    uint64_t seen_at, last_result;
    struct work *inside; /* the operator that it runs */
    uint64_t operator_sp;
    bool runs_operators;
    int64_t last_operator_task; /* until it does something else */
    int completes_core;         /* UCP: whose completions it reports, or NO_CORE */
};

/* A process, from its start or exec to its exit or next exec. */
struct program {
    struct decoder *decoder;
    uint32_t pid;
    const char *name;
    bool chosen, is_shown;
    bool makes_fcs;         /* in relay mode, a server does */
    uint64_t seen_at;       /* its latest event from a probe, or 0 */
    uint64_t watched_since; /* with no gap or loss */
    uint64_t attached_at;   /* before it, the runtime's events show only pieces of tasks */

    struct table threads, names;
    ARRAY(struct live_task *) tasks; /* oldest first */
    work_array running;
    int64_t last_task_id, last_hidden_id;
    uint32_t in_flight, closed_count;

    bool maybe_unseen;  /* a task that we do not know of, or a cancelled one, may still take steps */
    uint64_t unseen_at; /* the last sign of that */
    struct dnn1 *dnn1;  /* NULL until it is needed */
    struct ucp *ucp;
};

struct decoder {
    struct stream stream;
    struct sink *sink;
    uint64_t now, swept_at;
    bool sees_all_processes;
    uint64_t cores_unsure_until; /* the queue rule may not hold for tasks that began before */
    uint64_t tasks, lost_events, unknown_events;

    struct table programs;
    struct thread_states thread_states;
    struct program *latest; /* spares most events a lookup */

    struct core cores[CORE_LIMIT];
    uint32_t core_queue[CORE_LIMIT];
    work_array ended;      /* by their ends */
    work_array unread_fcs; /* DNN 1.x's, which may have ended without our knowing yet */
    ARRAY(struct step) steps;
};

static inline uint64_t now_of(const struct program *program)
{
    return program->decoder->now;
}

static inline uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15 + 1;
    return hash ^ hash >> 29;
}

/* Keeps the order. */
static inline void works_remove(work_array *works, const struct work *work)
{
    size_t kept = 0;

    array_for_each(other, works) {
        if (*other != work)
            works->items[kept++] = *other;
    }
    works->count = kept;
}
