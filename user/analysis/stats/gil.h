/* How long each Python thread waited for the GIL, and who held it meanwhile. */
#pragma once

#include "lib/base/memory.h"
#include "model/item.h"

struct gil_wait {
    struct track waiter;
    uint32_t holder; /* 0 if unknown */
    uint64_t ns;
    uint64_t holder_asleep_ns; /* the part in which the holder slept in native code */
};

/* All zeros has none. Free `items`. */
typedef ARRAY(struct gil_wait) gil_waits;

/* Ignores the other states. */
void gil_waits_count(gil_waits *waits, const struct thread_state *state);
