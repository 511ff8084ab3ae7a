/* What `stat` prints. */
#pragma once

#include <stdio.h>

#include "lib/perf/counters.h"

struct tallies {
    struct tally of[TALLY_COUNT];
    const char *subject;
    uint64_t duration_ns;
    uint64_t tasks; /* of the BPU; 0 if none was seen */
};

void tallies_print_text(const struct tallies *tallies, FILE *file);
void tallies_print_json(const struct tallies *tallies, FILE *file);
