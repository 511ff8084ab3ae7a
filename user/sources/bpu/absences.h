/* A thread's latest stretches off the CPU. */
#pragma once

#include "model/core.h"

#define ABSENCES_REMEMBERED 128

struct absence {
    struct span span;
    /* The wait for a CPU with which it ended: all of it, if the thread was preempted. */
    uint64_t likely_wait_ns, longest_wait_ns;
};

/* All zeros is none. */
struct absences {
    struct absence ring[ABSENCES_REMEMBERED];
    uint64_t count;
};

struct absence_sum {
    uint64_t off_ns, likely_wait_ns, longest_wait_ns;
    bool complete; /* none that matters is forgotten */
};

void absences_add(struct absences *absences, const struct absence *absence);
struct absence_sum absences_within(const struct absences *absences, struct span window);
