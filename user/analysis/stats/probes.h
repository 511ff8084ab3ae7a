/* How long the functions of --probe and the timed library calls took. */
#pragma once

#include <uthash.h>

#include "analysis/stats/histogram.h"
#include "lib/base/memory.h"

struct probed_function {
    UT_hash_handle hh;
    struct histogram time;
    bool is_probed;
    char name[];
};

/* All zeros is none. */
struct probed_functions {
    ARRAY(struct probed_function *) list;
    struct probed_function *by_name;
    bool has_probes; /* of --probe; the rest are library calls and marks */
};

/* Copies `name`. If --probe names a library call that is always timed, only the probe's calls count. */
void probes_count(struct probed_functions *functions, const char *name, uint64_t ns, bool is_probe);
/* Most time first. */
void probes_sort(struct probed_functions *functions);
void probes_free(struct probed_functions *functions);
