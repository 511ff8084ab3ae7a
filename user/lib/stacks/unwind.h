/* Turns a thread's registers and a copy of its stack into its call stack. */
#pragma once

#include "lib/stacks/binary.h"

struct unwound {
    const struct stack *stack;
    bool whole;       /* it reaches the thread's first function */
    size_t used_size; /* this much of the copy would give the same result */
};

/* Pushes the frames onto `root`, after a "[truncated]" unless they are whole. */
struct unwound unwind(const struct abi *abi, const struct address_space *space,
                      const struct registers *registers, const struct stack_copy *copy,
                      const struct stack *root);

/* A function's registers at the time of its call, and the part of the stack that has its variables. */
struct found_frame {
    struct registers registers;
    uint64_t start, end;
};

/* Finds the innermost frame that `is_wanted`. It makes no guesses, so it may fail where unwind() does not. */
bool unwind_find(const struct abi *abi, const struct address_space *space, const struct registers *registers,
                 const struct stack_copy *copy, bool (*is_wanted)(const struct stack_frame *frame),
                 struct found_frame *found);
