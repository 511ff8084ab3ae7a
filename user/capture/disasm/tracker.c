#include "capture/disasm/tracker.h"

#include <stdlib.h>

void tracker_init(struct tracker *tracker, const struct architecture *architecture)
{
    *tracker = (struct tracker){.stack_pointer = architecture->stack_pointer, .count = REGISTER_LIMIT};
    for (int i = 0; i < REGISTER_LIMIT; i++)
        tracker->holders[i] = (struct holder){.location.base = i, .original = i};
}

static void spill(struct tracker *tracker, struct holder value)
{
    for (struct holder *old = tracker->holders + REGISTER_LIMIT; old < tracker->holders + tracker->count;
         old++) {
        int32_t gap = value.location.offset - old->location.offset;

        if (old->location.base == value.location.base &&
            abs(gap) < ((gap < 0 ? value.narrow : old->narrow) ? 4 : 8))
            old->original = NO_REGISTER;
    }
    if (tracker->count < COUNT_OF(tracker->holders))
        tracker->holders[tracker->count++] = value;
}

bool tracker_step(struct tracker *tracker, const struct instruction *instruction)
{
    struct holder copied[COUNT_OF(instruction->copies)];

    if (instruction->flow != FLOW_NEXT || !instruction->understood)
        return false;
    for (size_t i = 0; i < instruction->copy_count; i++) {
        const struct register_copy *copy = &instruction->copies[i];
        const struct holder *source = &tracker->holders[copy->from];

        copied[i] = (struct holder){
            {copy->to, copy->in_memory, copy->offset}, source->original, source->narrow || copy->narrow};
    }

    tracker->stack_change += instruction->stack_change;
    for (struct holder *holder = tracker->holders; holder < tracker->holders + tracker->count; holder++) {
        if (instruction->written >> holder->location.base & 1)
            holder->original = NO_REGISTER;
        if (holder->location.in_memory && holder->location.base == tracker->stack_pointer)
            holder->location.offset -= instruction->stack_change;
    }

    for (size_t i = 0; i < instruction->copy_count; i++) {
        if (copied[i].location.in_memory)
            spill(tracker, copied[i]);
        else
            tracker->holders[copied[i].location.base] = copied[i];
    }
    return true;
}

bool tracker_find(const struct tracker *tracker, int original, bool narrow_will_do,
                  struct value_location *location)
{
    const struct holder *own = &tracker->holders[original];

    /* Its own register first, so that most probes can share a program. */
    for (size_t i = 0; i <= tracker->count; i++) {
        const struct holder *holder = i == 0 ? own : &tracker->holders[i - 1];

        if (holder->original == original && (narrow_will_do || !holder->narrow)) {
            *location = holder->location;
            return true;
        }
    }
    return false;
}
