/* Follows the registers' first values through straight-line code, so that a later probe can still find them.
 */
#pragma once

#include "capture/disasm/instruction.h"

#define SPILL_LIMIT 32

/* In register `base`, or if `in_memory` at `base` + `offset`. */
struct value_location {
    int base;
    bool in_memory;
    int32_t offset;
};

struct holder {
    struct value_location location;
    int original; /* whose first value it holds, or NO_REGISTER */
    bool narrow;
};

struct tracker {
    int stack_pointer;
    int32_t stack_change;
    struct holder holders[REGISTER_LIMIT + SPILL_LIMIT];
    size_t count;
};

void tracker_init(struct tracker *tracker, const struct architecture *architecture);
/* False if nothing is known after this instruction. */
bool tracker_step(struct tracker *tracker, const struct instruction *instruction);
bool tracker_find(const struct tracker *tracker, int original, bool narrow_will_do,
                  struct value_location *location);
