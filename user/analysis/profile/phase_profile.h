/* Profiles of the phases of tasks, for --during and --stacks. */
#pragma once

#include "analysis/profile/collector.h"
#include "analysis/stats/baseline.h"
#include "lib/perf/selection.h"
#include "model/item.h"

struct timed_task {
    struct baseline *baseline;
    uint32_t pid;
    uint64_t start, result;
};

/* A sink that tells a collector when threads were between tasks, in CPU operators, or in a slow task. */
struct phases {
    struct sink sink;
    struct collector *collector;
    struct limit slow; /* a longer latency is slow */
    uint64_t tasks;

    struct table baselines;         /* by model; their histograms stay empty */
    ARRAY(struct timed_task) early; /* came before their model had a median, and are checked at the end */
};

/* Call it after sampler_open(), and send ITEM_END before sampler_stop(). A `slow` of zeros is 2x. */
void phases_init(struct phases *phases, struct collector *collector, struct limit slow);
void phases_clear(struct phases *phases);

/*
 * --stacks: a stage that samples beside a capture, and adds a flame graph for each phase before its end.
 * Takes over `selection`. Passes every item on to `next`. On failure, prints why and returns NULL.
 */
struct sink *phase_profile_open(struct selection selection, struct sink *next);
/* Takes NULL. */
void phase_profile_close(struct sink *sink);
