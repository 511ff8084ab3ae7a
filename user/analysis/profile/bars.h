/* A profile as nested bars, which is how a trace holds it: a flame graph that viewers can draw. */
#pragma once

#include "analysis/profile/profile.h"
#include "model/core.h"
#include "model/item.h"

/* Sends an ITEM_STACK_BAR for each frame, callers first, with the whole profile as wide as `room`. */
void bars_send(struct profile *profile, enum phase phase, struct span room, struct sink *sink);

/* All zeros is an empty one. */
struct bar_reader {
    struct profile profile;
    const struct stack *stack;            /* of the last bar */
    uint64_t ends[STACK_DEPTH_LIMIT + 1]; /* of the bar at each depth of it */
    uint64_t last_start;
};

/* Takes them in the order in which they were sent. */
void bar_reader_take(struct bar_reader *reader, const struct stack_bar *bar);
