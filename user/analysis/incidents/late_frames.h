/* A late frame joins the incident of the task that explains it, or else is an incident of its own. */
#pragma once

#include "analysis/stats/frames.h"

#define WAITING_FRAME_LIMIT 512

/* It is late, over the deadline, or both. */
struct late_frame {
    struct frame_check check; /* `longest` points into `copy` */
    uint64_t number;          /* among its pipeline's finished frames, from 1 */
    uint64_t id;
    struct span span;
    struct track track; /* of the stage that grew */
    bool selected;
    struct kept_frame *copy;
};

/* The frames that wait until the tasks around them have been checked. The counts run on. */
struct waiting_frames {
    uint64_t count, placed_count;
    struct late_frame ring[WAITING_FRAME_LIMIT];
};

struct detector;

/* `selected` is what pipelines_take() got. */
void detector_take_frame(struct detector *detector, const struct frame *frame,
                         const struct frame_check *check, bool selected);
/* Call it when all tasks that start before `time` have been checked. */
void detector_place_frames(struct detector *detector, uint64_t time);
