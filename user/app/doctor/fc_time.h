/* Holds our times of FCs against the driver's own list of a core's last completions. */
#pragma once

#include "lib/base/memory.h"
#include "model/item.h"

typedef ARRAY(struct run) run_array;

struct fc_comparison {
    size_t listed, matched;
    /* Medians of the time from hand-over to completion, over all that each side has. */
    uint64_t driver_ns, our_ns;
    /* Of the matched ones. The driver's core time is known only to a millisecond for each stretch of work. */
    uint64_t median_error_ns, worst_error_ns;
    uint64_t driver_core_ns, our_core_ns;
};

/* `text` is that of sysfs. `wall_clock_offset` is the wall clock less the monotonic one. */
struct fc_comparison fc_time_compare(const char *text, int core, const run_array *runs,
                                     uint64_t wall_clock_offset);
