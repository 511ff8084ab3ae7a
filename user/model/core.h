/* The driver's own rule for when an FC ran: a core serves one at a time, each from the end of the last. */
#pragma once

#include "model/task.h"

#define CORE_HISTORY 512

struct span {
    uint64_t from, to;
};

static inline uint64_t span_length(struct span span)
{
    return elapsed(span.from, span.to);
}

/* All zeros is a core that has done nothing yet. */
struct core {
    struct span busy[CORE_HISTORY]; /* a ring of the latest times that it was busy without a pause */
    size_t busy_count;
};

/* NO_CORE unless the mask names exactly one. */
static inline int core_from_mask(uint64_t mask)
{
    return __builtin_popcountll(mask) == 1 && mask < 1U << CORE_LIMIT ? __builtin_ctzll(mask) : NO_CORE;
}

/* Sets the step's `start` from its `begin` and `end`. Call it in order of completion. */
void core_serve(struct core *core, struct step *fc);
/* The end of the last FC that it served, or 0. */
uint64_t core_free_since(const struct core *core);

/* The busy span that is `age` before the latest, or NULL. */
const struct span *core_busy_span(const struct core *core, size_t age);
