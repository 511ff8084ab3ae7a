/* How long the functions of --probe took. */
#pragma once

#include "analysis/report/histogram.h"
#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "model/item.h"

struct probed_function {
    const char *name;
    struct histogram time;
};

/* All zeros is none. */
struct probed_functions {
    ARRAY(struct probed_function *) list;
    struct table by_name;
};

void probes_count(struct probed_functions *functions, const struct call *call);
/* Most time first. */
void probes_sort(struct probed_functions *functions);
void probes_free(struct probed_functions *functions);
