/* The length of a union of spans that come roughly in order, in fixed memory. */
#pragma once

#include "model/core.h"

/* All zeros is an empty one. */
struct coverage {
    uint64_t total;
    uint64_t settled; /* the time before this is forgotten, and what is added there is ignored */
    size_t count;
    struct span spans[512]; /* apart, and in order */
};

void coverage_add(struct coverage *coverage, struct span span);

/* Keeps the total, and takes spans of any time again. */
static inline void coverage_restart(struct coverage *coverage)
{
    coverage->settled = coverage->count = 0;
}

static inline struct span span_within(struct span span, struct span bounds)
{
    return (struct span){MAX(span.from, bounds.from), MIN(span.to, bounds.to)};
}

static inline uint64_t span_overlap(struct span span, struct span other)
{
    return span_length(span_within(span, other));
}

/*
 * Whether a process's work, after that pause, means that the program was started again. There were `count`
 * tasks or frames in `ns` so far. Only a new process can be a restart, and it usually has the highest pid.
 */
static inline bool is_restart(uint32_t *highest_pid, uint32_t pid, uint64_t pause_ns, uint64_t count,
                              uint64_t ns)
{
    if (pid <= *highest_pid)
        return false;
    *highest_pid = pid;
    return count >= 8 && pause_ns > 4 * (ns / count);
}

/* A span that ends at 0 has not begun. */
static inline void span_extend(struct span *span, struct span other)
{
    *span = span->to ? (struct span){MIN(span->from, other.from), MAX(span->to, other.to)} : other;
}
