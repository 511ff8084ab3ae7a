/* Goes through the tasks in order of their starts, some way behind the latest, and finds the incidents. */
#pragma once

#include "analysis/report/incidents.h"

/* Zero it, then set `cores`, `deadline_ns` and the callbacks of `incidents`. */
struct judge {
    const struct cores *cores;
    uint64_t deadline_ns;
    struct incidents incidents;

    struct span seen;
    struct table streams; /* by process and model */
    uint64_t losses[64], loss_count;
    struct history history;
};

void judge_take_task(struct judge *judge, const struct task *task, struct model *model);
/* Call it after each run that `cores` has taken. */
void judge_make_room(struct judge *judge);
/* Events were lost, so a gap around this time may be none. */
void judge_take_loss(struct judge *judge, uint64_t time);
/* Judges the tasks that ended a while before `now`, without waiting for many more to come. */
void judge_catch_up(struct judge *judge, uint64_t now);
/* At the end of a capture. Another may follow, and the time between them is no gap. */
void judge_finish(struct judge *judge);
void judge_free(struct judge *judge);
