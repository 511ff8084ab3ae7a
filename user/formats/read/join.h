/* Gives each task of a trace its steps again, which stand on lines of their own and come before it. */
#pragma once

#include "formats/read/record.h"
#include "lib/base/table.h"

/* Zero all but `sink` to begin. */
struct join {
    struct sink *sink;
    struct table by_task, by_row;
    size_t step_count;
};

void join_take_step(struct join *join, const struct owned_step *owned);
/* The "Queued" slice inside an FC that does not name its task. */
void join_take_wait(struct join *join, const struct owned_step *wait);
void join_take_call(struct join *join, const struct call *call);
void join_take_task(struct join *join, const struct placed_task *placed);
/* Sends the steps whose task never came. */
void join_finish(struct join *join);
