/* Goes through the tasks in order of their starts, some way behind the latest, and finds the incidents. */
#pragma once

#include "analysis/incidents/incidents.h"

/* Zero it, then set `cores`, `deadline_ns` and the callbacks of `incidents`. */
struct detector {
    const struct cores *cores;
    uint64_t deadline_ns;
    struct incidents incidents;

    struct span seen;
    struct table callers; /* by process and model */
    uint64_t losses[64], loss_count;
    struct history history;
};

void detector_take_task(struct detector *detector, const struct task *task, struct model *model);
/* Call it after each run that `cores` has taken. */
void detector_make_room(struct detector *detector);
/* Events were lost, so a gap around this time may be none. */
void detector_take_loss(struct detector *detector, uint64_t time);
/* Judges the tasks that ended a while before `now`, without waiting for many more to come. */
void detector_catch_up(struct detector *detector, uint64_t now);
/* At the end of a capture. Another may follow, and the time between them is no gap. */
void detector_finish(struct detector *detector);
void detector_free(struct detector *detector);
