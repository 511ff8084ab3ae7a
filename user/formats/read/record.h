/* What a line of a file says, kept until the lines are in order. */
#pragma once

#include "model/item.h"

/* Records of equal time come in this order. */
enum record_kind {
    RECORD_NAME,
    RECORD_MARK,
    RECORD_STEP,
    RECORD_QUEUED,
    RECORD_CALL,
    RECORD_TASK,
    RECORD_RUN,
    RECORD_COUNTER,
    RECORD_LOSS,
    RECORD_THREAD_STATE,
    RECORD_STACK_BAR,
    RECORD_KINDS
};

/* A moment in the life of a task in a vendor's log. Marks of equal time come in this order. */
enum mark_kind {
    MARK_LOAD,
    MARK_BUILD,
    MARK_SUBMIT,
    MARK_READY,
    MARK_OPERATOR,
    MARK_FC,
    MARK_WHOLE_FC, /* told by the arguments of a later event */
    MARK_FC_DONE,
    MARK_DONE,
    MARK_WAIT,
    MARK_RELEASE,
};

struct mark {
    enum mark_kind kind;
    char phase; /* 'B' begins, 'E' ends, and any other is an instant */
    bool is_ucp, has_request;
    bool is_vague; /* nothing shows that it is the vendor's, so it cannot start a task */
    int core;      /* or NO_CORE */
    int32_t priority;
    uint32_t pid, thread;
    int64_t id, custom_id, core_id;
    uint64_t time, estimate_ns;
    const char *model, *name;
    uint64_t handle;                       /* UCP: of an FC */
    uint64_t submitted, handed_over, done; /* DNN 1.x repeats these in every event */
};

/* Its place in the life of a task. */
static inline unsigned mark_stage(const struct mark *mark)
{
    return 2 * mark->kind + (mark->phase == 'E');
}

/* The logs count whole microseconds, so ties are common: they are broken by the order of a task's life. */
static inline uint32_t mark_rank(const struct mark *mark)
{
    return mark_stage(mark) << 24 | (mark->id & 0xffffff);
}

struct owned_step {
    struct step step;
    int64_t task_id; /* or NO_TASK */
    uint32_t row;
};

struct placed_task {
    struct task task;
    uint32_t row;
};

union record {
    struct naming naming;
    struct mark mark;
    struct owned_step step;
    struct call call;
    struct placed_task task;
    struct run run;
    struct counter counter;
    struct loss loss;
    struct thread_state thread_state;
    struct stack_bar stack_bar;
};
