/* Follows processes and threads through the records, and makes weighted stacks of the samples. */
#pragma once

#include "analysis/profile/python_frames.h"

struct stack_sample {
    uint32_t pid, thread;
    uint64_t time; /* off the CPU, when the thread left it */
    uint64_t weight_ns;
    const struct stack *stack;
    bool off_cpu, preempted;
};

typedef void stack_sample_handler(void *context, const struct stack_sample *sample);

struct builder_totals {
    uint64_t samples, truncated, lost;
    uint64_t duration_ns; /* once RECORD_END has come */
    struct python_totals python;
};

/* Set the first three members, and zero the rest. */
struct builder {
    struct profile_source *source;
    stack_sample_handler *handle;
    void *context;

    struct builder_totals totals;
    struct table processes, threads;
    uint64_t now, swept; /* when threads that had exited were last removed */
};

/* Returns how much of a snapshot's copy of the stack mattered. */
size_t builder_take(struct builder *builder, const struct profile_record *record,
                    const struct thread_snapshot *snapshot);
void builder_clear(struct builder *builder);
