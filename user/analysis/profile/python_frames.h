/* The builder's part for Python: it decides which Python frames a thread's native stack gets. */
#pragma once

#include "analysis/profile/record.h"
#include "lib/base/table.h"

/* Where a thread's samples have had one of the interpreter's pointers so far. */
struct pointer_matches {
    uint64_t registers, variables;
};

/* The RECORD_PYTHON that came for a thread's next stack. All zeros has none. */
struct python_candidates {
    struct python_record all[2];
    size_t count;
    struct pointer_matches instructions, frames;
    struct table sites; /* the callers that each instruction has had */
};

struct python_totals {
    uint64_t stacks; /* of threads that were in Python */
    uint64_t unread, torn;
};

void python_candidates_add(struct python_candidates *candidates, const struct python_record *record);
void python_candidates_clear(struct python_candidates *candidates);

/* A native stack, and what it was made of. `snapshot` is NULL for a thread that is off the CPU. */
struct native_stack {
    const struct stack *stack;
    const struct profile_source *source;
    const struct address_space *space;
    const struct thread_snapshot *snapshot;
};

/* Returns the stack to show, and empties `candidates`. */
const struct stack *python_frames_add(const struct native_stack *native, struct python_candidates *candidates,
                                      struct python_totals *totals);
