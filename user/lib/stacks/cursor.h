/* One frame of a copied stack, and the step to its caller. */
#pragma once

#include "lib/stacks/space.h"

struct cursor {
    const struct abi *abi;
    const struct address_space *space;
    const struct stack_copy *copy;
    struct registers registers;
    bool after_call; /* the pc is a return address */
    uint64_t floor;  /* the frame lies at or above this address, even if the stack pointer is unknown */
};

enum step_result {
    STEP_TAKEN,
    STEP_OUTERMOST,
    STEP_STUCK, /* the cursor has not moved */
};

/* NULL if the pc is in no binary. */
const struct code_info *cursor_place(const struct cursor *cursor);
enum step_result cursor_step(struct cursor *cursor);
/* Moves to a caller whose pc and stack pointer are guessed. */
void cursor_return_to(struct cursor *cursor, uint64_t return_address, uint64_t slot);

/* Without arm64's pointer authentication code. */
static inline uint64_t code_address(uint64_t pointer)
{
    return pointer & ((1ULL << 48) - 1);
}
