/* What the BPU's decoder remembers. For this folder only. */
#pragma once

#include "model/core.h"
#include "model/decoder/state.h"
#include "sources/bpu/bpu.h"
#include "sources/bpu/events.h"

/* The groups of address_name() for models: names that the runtime told, and names found in memory. */
#define TOLD_MODELS EVENT_MODEL_HANDLE
#define GUESSED_MODELS NOTE_MODEL_NAME

#define TASK_INPUT_LIMIT 8
#define NO_RUN_INSTANCE (-1)
#define CORE_OFFSET_GUESSES 2
#define UNNAMED_OPERATOR "(operator)"

/* A step that has not been sent yet. It belongs to its task; without one, it is freed once it is settled. */
struct pending_step {
    struct step step;
    struct bpu_process *process;
    struct live_task *task;
    enum {
        STEP_RUNNING,
        STEP_ENDED,  /* an FC that waits for its turn under the queue rule */
        STEP_SETTLED /* its times are final */
    } state;
    uint64_t key; /* the interrupt id, or UCP's operator */
    enum pairing pairing;
    bool in_core_queue;

    /* DNN 1.x. */
    uint32_t driver_priority;
    uint64_t signature;   /* the same for the same step of a model */
    uint64_t place;       /* see dnn1/transitions.h */
    int64_t run_instance; /* libhbrt's */
    bool continues;       /* the run instance of the FC before it, so the two have one owner */
    bool by_input;
    bool pinned; /* its owner is no guess from the order of steps */

    /* UCP. */
    int32_t core_guesses[CORE_OFFSET_GUESSES];
};

typedef ARRAY(struct pending_step *) step_array;

struct live_task {
    struct task task; /* `status` is NULL until there is an outcome; it gets its steps when it is sent */
    uint64_t handle;  /* 0 until the submit returns it */
    step_array steps;
    uint64_t first_model, models_key;
    size_t model_count;
    uint64_t callback_set_at, done_at, lost_at;
    bool timed_out; /* the last wait did */
    bool unseen;    /* it began before we saw it */
    bool damaged;   /* events were lost during its life */
    bool hidden;    /* the runtime's own, such as loading a model */
    bool closed;    /* it only waits for its steps to settle */

    /* DNN 1.x. */
    uint64_t inputs[TASK_INPUT_LIMIT];
    size_t input_count;
    bool is_placeholder; /* see dnn1/placeholders.c */

    /* UCP. */
    bool synchronous;
    bool outcome_presumed; /* from "task done", unless its callback is seen next */
    int32_t operator_error;
};

struct bpu_thread {
    struct live_thread *base; /* NULL until it has made an event of the runtime */
    uint64_t last_result;
    struct pending_step *inside; /* the operator that it runs */
    uint64_t operator_sp;
    bool runs_operators;
    int64_t last_operator_task; /* until it does something else */
    int completes_core;         /* UCP: whose completions it reports, or NO_CORE */
    uint64_t last_completion;   /* UCP: when it reported one */
};

struct bpu_process {
    struct live_process *base;
    struct decoder *decoder;
    struct bpu_device *device;
    bool makes_fcs; /* in relay mode, a server does */

    ARRAY(struct live_task *) tasks; /* oldest first */
    step_array running;
    int64_t last_hidden_id;
    uint32_t in_flight, closed_count;

    bool maybe_unseen;  /* a task that we do not know of, or a cancelled one, may still take steps */
    uint64_t unseen_at; /* the last sign of that */
    struct dnn1 *dnn1;  /* NULL until it is needed */
    struct ucp *ucp;
};

/* What all processes share. */
struct bpu_device {
    struct core cores[CORE_LIMIT];
    uint32_t core_queue[CORE_LIMIT];
    uint64_t cores_unsure_until; /* the queue rule may not hold for tasks that began before */
    step_array ended;            /* by their ends */
    step_array unread_fcs;       /* DNN 1.x's, which may have ended without our knowing yet */
    ARRAY(struct step) steps;    /* of the task that is being sent */
};

static inline uint64_t now_of(const struct bpu_process *process)
{
    return process->decoder->now;
}

static inline struct bpu_thread *find_thread(const struct bpu_process *process, uint32_t tid)
{
    struct live_thread *thread = table_get(&process->base->threads, 0, tid);

    return thread ? state_of(thread, &bpu_source) : NULL;
}

/* A task that we do not know of, or that was cancelled, may be taking steps. */
static inline void suspect_unseen_task(struct bpu_process *process)
{
    process->maybe_unseen = true;
    process->unseen_at = now_of(process);
}

/* A program may give a tensor only its physical address. */
static inline void task_note_input(struct live_task *task, uint64_t physical, uint64_t address)
{
    if (!task->task.input)
        task->task.input = address ? address : physical;
}

static inline int32_t returned_status(const struct event *event)
{
    return (int32_t)event->value[0];
}

static inline uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15 + 1;
    return hash ^ hash >> 29;
}

/* Keeps the order. */
static inline void steps_remove(step_array *steps, const struct pending_step *step)
{
    size_t kept = 0;

    array_for_each(other, steps) {
        if (*other != step)
            steps->items[kept++] = *other;
    }
    steps->count = kept;
}
