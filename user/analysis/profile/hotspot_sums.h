/* Sums samples up as hotspots. A task is known only once it is over, so samples are held until then. */
#pragma once

#include "analysis/profile/builder.h"
#include "analysis/profile/place.h"

struct placed_sample {
    struct stack_sample sample;
    struct place place;
    uint32_t waker; /* the other thread that ran last before a sleep ended, or 0 */
    uint32_t polls, runnable;
};

/* Set `source`, and zero the rest. */
struct hotspot_sums {
    const struct profile_source *source;
    ARRAY(struct placed_sample) held;
    struct table threads; /* by process and thread; thread 0 is the whole process */
};

/* Takes every item, and keeps when threads were in tasks. */
void hotspot_sums_take_item(struct hotspot_sums *sums, const struct item *item);
void hotspot_sums_add(struct hotspot_sums *sums, const struct placed_sample *sample);
/* Counts the samples that ended before `until`, if a task has followed them. */
void hotspot_sums_settle(struct hotspot_sums *sums, uint64_t until);
/* Sends a note for each of the largest sums, and starts them again. */
void hotspot_sums_send(struct hotspot_sums *sums, struct stream *stream, uint64_t time);
void hotspot_sums_clear(struct hotspot_sums *sums);
