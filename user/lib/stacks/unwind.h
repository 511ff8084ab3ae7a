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
