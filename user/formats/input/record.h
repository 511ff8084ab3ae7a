/* What a line of a file says, kept until the lines are in order. */
#pragma once

#include "model/item.h"

/* Records of equal time come in this order. */
enum record_kind {
    RECORD_NAME,
    RECORD_LOG_EVENT,
    RECORD_STEP,
    RECORD_QUEUED,
    RECORD_CALL,
    RECORD_ANNOTATION,
    RECORD_TASK,
    RECORD_RUN,
    RECORD_COUNTER,
    RECORD_LOSS,
    RECORD_THREAD_STATE,
    RECORD_STACK_BAR,
    RECORD_KINDS
};

/* A moment in the life of a task in a vendor's log. Those of equal time come in this order. */
enum log_event_kind {
    LOG_LOAD,
    LOG_BUILD,
    LOG_SUBMIT,
    LOG_READY,
    LOG_OPERATOR,
    LOG_FC,
    LOG_WHOLE_FC, /* told by the arguments of a later event */
    LOG_FC_DONE,
    LOG_DONE,
    LOG_WAIT,
    LOG_RELEASE,
};

struct log_event {
    enum log_event_kind kind;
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
static inline unsigned log_event_stage(const struct log_event *event)
{
    return 2 * event->kind + (event->phase == 'E');
}

/* The logs count whole microseconds, so ties are common: they are broken by the order of a task's life. */
static inline uint32_t log_event_rank(const struct log_event *event)
{
    return log_event_stage(event) << 24 | (event->id & 0xffffff);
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

/* Only as much of `packed` is stored as is used, and the pointers in `annotation` are stale. */
struct annotation_record {
    enum item_kind kind;
    struct annotation annotation;
    char packed[ANNOTATION_PACKED_LIMIT];
};

union record {
    struct naming naming;
    struct log_event log_event;
    struct owned_step step;
    struct call call;
    struct annotation_record annotation;
    struct placed_task task;
    struct run run;
    struct counter counter;
    struct loss loss;
    struct thread_state thread_state;
    struct stack_bar stack_bar;
};
