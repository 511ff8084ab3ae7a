/*
 * Stands between a sampler and its handler. It watches the Python processes among those that are sampled, and
 * puts RECORD_PYTHON before each sample of theirs, and before the end of each sleep.
 */
#pragma once

#include "analysis/profile/record.h"

/* Set the members down to `context`, and zero the rest. */
struct python_sampler {
    const struct profile_source *source;
    bool sees_sleeps;
    bool is_lazy; /* a process is watched only while it has samples; for a whole machine, where most are idle
                   */
    record_handler *handle;
    void *context;

    struct table processes; /* by pid */
    struct table sleeps;    /* when each began, by pid and thread */
    struct table sent;      /* when the latest reading sent with an instruction began, by pid and thread */
    uint64_t taken_until;
    bool is_watching;
};

/* A record_handler, whose context is the python_sampler. After RECORD_END, it holds nothing. */
void python_sampler_take(void *context, const struct profile_record *record,
                         const struct thread_snapshot *snapshot);
void python_sampler_clear(struct python_sampler *sampler);

/* Call this before each batch of records. Returns the time up to which the batch may go. */
uint64_t python_sampler_prepare(struct python_sampler *sampler, uint64_t now);
