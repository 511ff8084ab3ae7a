/* What `stat` prints. */
#pragma once

#include <stdio.h>

#include "lib/perf/counters.h"

struct stat_result {
    struct counter_total of[COUNT_KINDS];
    const char *subject;
    uint64_t duration_ns;
    uint64_t tasks; /* of the BPU; 0 if none was seen */
};

void stat_print_text(const struct stat_result *result, FILE *file);
void stat_print_json(const struct stat_result *result, FILE *file);
