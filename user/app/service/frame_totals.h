/* Counts of frames since the start, for each pipeline, under a bounded set of labels. */
#pragma once

#include "analysis/stats/histogram.h"
#include "lib/base/memory.h"
#include "model/frame.h"

#define PIPELINE_LABEL_LIMIT 16
#define STAGE_LABEL_LIMIT 32
#define LABEL_SIZE 160
/* After this long, a label may go to another name. */
#define IDLE_LABEL_NS (3600 * NS_PER_S)

/* Of every histogram in the metrics. */
extern const struct bucket_bound bucket_bounds[FIXED_BUCKET_COUNT];

struct stage_totals {
    const char *name;
    char label[LABEL_SIZE];
    uint64_t ns;
};

struct pipeline_totals {
    char label[LABEL_SIZE];
    struct histogram latency;
    uint64_t dropped, late, latest;
    ARRAY(struct stage_totals) stages; /* beyond their limit, one stands for the rest */
};

/* All zeros has seen nothing. */
struct frame_totals {
    struct pipeline_totals *pipelines[PIPELINE_LABEL_LIMIT + 1]; /* the last is for all that found no place */
    size_t count;
    uint64_t news; /* changes when a count does */
};

void frame_totals_take(struct frame_totals *totals, const struct frame *frame, bool late);
void frame_totals_free(struct frame_totals *totals);
