/* The statistics of frames, for each pipeline: the frames that take one way through a program. */
#pragma once

#include "analysis/stats/baseline.h"
#include "analysis/stats/coverage.h"
#include "lib/base/memory.h"
#include "model/frame.h"

/* Further pipelines, and further stages of one, are counted as OTHER_NAME. */
#define PIPELINE_LIMIT 32
#define PIPELINE_STAGE_LIMIT 64
#define FRAME_SAMPLE_LIMIT 32

/* The same step of all frames. */
struct pipeline_stage {
    enum stage_kind kind;
    const char *name;
    enum wait_place place; /* these three: as in struct frame_stage, of the latest frame */
    const char *stream;
    struct track track;
    bool many_threads; /* `track` was not always the same */
    enum tie tie;      /* the weakest */

    /* A value for each finished frame: 0 if it lacks the stage, and the sum if it has it several times. */
    struct histogram time;
    uint64_t occurrences; /* in finished frames */
    uint64_t abandoned;   /* frames that were left here */

    struct sample_window recent; /* as `time`, whatever the report selects */
    uint64_t frame_ns;           /* of the frame that is being counted */
};

/* One allocation. */
struct kept_frame {
    struct frame frame;
    struct frame_stage stages[];
};

/* How often something happens, from the first time to the last. */
struct pace {
    struct span span; /* in the current capture */
    uint64_t intervals, ns;
};

void pace_add(struct pace *pace, uint64_t time);
double pace_rate(const struct pace *pace);

struct pipeline {
    const char *name;
    enum frame_source source; /* the best */
    enum tie tie;             /* the weakest */
    uint32_t pid;
    bool has_tasks;
    bool drops_unknown;    /* for `top`: it is too early to know them */
    uint64_t queue_unseen; /* finished frames whose wait in a queue is a guess */
    uint64_t without_age;  /* finished frames whose latency starts only when the program got them */
    uint64_t endings[FRAME_ENDING_COUNT]; /* of the finished frames */
    uint64_t usual_sleep_ns;              /* a loop's, which its frames leave out */

    struct histogram latency; /* its count is that of the finished frames */
    uint64_t skipped, abandoned, late, over_deadline;
    ARRAY(struct pipeline_stage *) stages; /* in order; their means add up to the latency's */

    struct pace begins, ends; /* of finished frames; they differ while a queue grows */
    uint64_t restarted_at;    /* when its program last started again */
    uint32_t highest_pid;
    struct kept_frame *worst;           /* NULL until one has finished */
    uint64_t worst_wall_clock_ns;       /* of its start, if the caller sets it */
    ARRAY(struct kept_frame *) samples; /* evenly spread over the finished frames */
    unsigned sample_doublings;

    struct sample_window recent; /* latencies, whatever the report selects */
};

/* All zeros is an empty set, with no deadline. */
struct pipelines {
    ARRAY(struct pipeline *) list;
    uint64_t deadline_ns;
};

/* How a frame compares with those before it. */
struct frame_check {
    struct pipeline *pipeline;
    bool is_late; /* by frame_is_late() in baseline.h */
    bool over_deadline;
    /* The rest is set only if one of those two is. A usual time is 0 while there are too few frames. */
    uint64_t usual_ns;
    const struct pipeline_stage *grown; /* the stage that grew most; NULL if the frame has none */
    uint64_t grown_ns, grown_usual_ns;
    const struct frame_stage *longest; /* the longest occurrence of `grown`, in the caller's frame */
};

/* A frame that is not `selected` only teaches what is usual. */
struct frame_check pipelines_take(struct pipelines *pipelines, const struct frame *frame, bool selected);
/* The next capture may be from any time, even another boot. */
void pipelines_begin_capture(struct pipelines *pipelines);
/*
 * Puts the main one first: one that runs a model, then the best source, then the most frames. Returns how
 * many, from the first, have selected frames and, unless `model` is NULL, run that model.
 */
size_t pipelines_sort(struct pipelines *pipelines, const char *model);
/* NULL if there is none of that name. */
struct pipeline *pipelines_find(const struct pipelines *pipelines, const char *name);
void pipelines_free(struct pipelines *pipelines);

static inline bool pipeline_mostly_ends(const struct pipeline *pipeline, enum frame_ending ending)
{
    return pipeline->endings[ending] > pipeline->latency.count / 2;
}

static inline uint64_t pipeline_dropped(const struct pipeline *pipeline)
{
    return pipeline->skipped + pipeline->abandoned;
}

/* Finished frames a second, from the first one's end to the last one's; 0 with fewer than two. */
double pipeline_rate(const struct pipeline *pipeline);
/* Frames a second at the source, dropped ones included; 0 if fewer than two have finished. */
double pipeline_input_rate(const struct pipeline *pipeline);
/* The stage with the highest mean; NULL if no frame has finished. */
const struct pipeline_stage *pipeline_largest_stage(const struct pipeline *pipeline);
/* The stage in which most frames were abandoned; NULL if none was. */
const struct pipeline_stage *pipeline_dropping_stage(const struct pipeline *pipeline);
/* A real frame whose latency and stages are near their medians; NULL if none has finished. */
const struct frame *pipeline_usual_frame(const struct pipeline *pipeline);

/* Without thread states, a loop's own code cannot be told from its wait for input. */
bool stage_may_be_sleep(const struct pipeline_stage *stage);

/* The caller frees it. */
struct kept_frame *frame_copy(const struct frame *frame);
