/* What went on around an incident, copied while it is still remembered. */
#pragma once

#include "analysis/incidents/anomaly.h"

#define TIMELINE_LANES 10
#define TIMELINE_BARS 400

enum bar_kind {
    BAR_RUN, /* on a core's row; the rest are on a lane */
    BAR_TASK,
    BAR_QUEUE,
    BAR_BPU,
    BAR_CPU
};

struct bar {
    struct span span;
    const char *name; /* of the model, or the operator */
    int64_t task_id;
    uint8_t kind, row;
    bool is_culprit;
};

/* One allocation. The culprit has lane 0. */
struct timeline {
    struct span span;
    size_t lane_count, bar_count;
    struct bar bars[];
};

struct timeline *timeline_new(const struct anomaly *culprit, const struct history *history,
                              const struct cores *cores);
