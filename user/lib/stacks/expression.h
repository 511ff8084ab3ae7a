/* The part of DWARF's stack machine that unwind tables use. */
#pragma once

#include "lib/stacks/rule.h"

struct evaluation {
    const struct registers *registers;
    const struct stack_copy *copy;
    uint64_t frame_address;
};

/* What the expression computes. */
bool expression_value(const struct expression *expression, const struct evaluation *with, uint64_t *value);
/* What is at the place that the expression describes. */
bool expression_fetch(const struct expression *expression, const struct evaluation *with, uint64_t *value);
