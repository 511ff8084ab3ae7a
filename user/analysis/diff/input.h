/* One file of a comparison: its report, and what else is needed for the noise and for the CPU time. */
#pragma once

#include "analysis/report/state.h"
#include "analysis/stats/charts.h"
#include "analysis/stats/noise.h"

/* The values of a model or a pipeline. The five parts come first. */
enum diff_series {
    SERIES_LATENCY = PART_COUNT,
    SERIES_BETWEEN,
    SERIES_INTERVAL, /* from one result to the next */
    SERIES_COUNT
};

struct diff_input {
    struct sink sink;
    struct report *report;

    struct table models, pipelines, stages; /* by name */
    struct charts totals;                   /* of CPU time and of frames, over time */
    uint64_t tasks, tasks_with_states;      /* of all models */
    uint64_t frames;                        /* finished, of all pipelines */
    uint64_t camera_gets, camera_gets_with_id;
};

/*
 * `model` is the only one to compare, or NULL. `old` is the input that was read before, or NULL. A report
 * names at most MODEL_LIMIT models, and a model with a name on one side only would seem to be gone, or new.
 */
void diff_input_init(struct diff_input *input, const char *model, const struct diff_input *old);
void diff_input_free(struct diff_input *input);

/* These are never NULL. Names are from base/names.h. */
const struct batches *diff_model_series(const struct diff_input *input, const char *name, int series);
const struct batches *diff_pipeline_series(const struct diff_input *input, const char *name, int series);
const struct batches *diff_stage_series(const struct diff_input *input, const char *pipeline, int kind,
                                        const char *name);

/* Whether frames pile up in a queue of which we cannot tell the order, so that their latency is a guess. */
bool diff_latency_is_guessed(const struct diff_input *input, const char *pipeline);

/* A measured figure. Its value is NAN if it is unknown. */
struct estimate {
    double value;
    struct noise noise;
};

/* The time that the traced threads ran from the first frame to the last, divided by the frames. */
struct estimate diff_cpu_per_frame(const struct diff_input *input);
