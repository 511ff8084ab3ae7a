/* From a live task to the task that the outputs get. */
#pragma once

#include "sources/bpu/state.h"

/* Sends a closed task, whose works have settled, and its runs. */
void publish_task(struct program *program, const struct live_task *task);
/* Sends a task as it stands. */
void publish_snapshot(struct program *program, const struct live_task *live, struct sink *sink);
