/* Which task most likely takes a step, going by its model's steps and by the order in which the runtime
 * serves. */
#pragma once

#include "sources/bpu/dnn1/dnn1.h"

typedef bool task_filter(const struct live_task *task, const void *context);

/*
 * The best of the working tasks that pass `filter`, which may be NULL. It returns NULL if none could take the
 * step, or if none is ready and an unseen task might be. `nearby_task` wins among equals.
 */
struct live_task *dnn1_guess(const struct bpu_process *process, const struct work *work, int64_t nearby_task,
                             task_filter *filter, const void *context);

/* Where it stands in its model if none of its steps was guessed; else 0. */
uint64_t dnn1_sure_place(const struct live_task *task);
/* Since when the task's first `count` works have all been known to be over; UINT64_MAX if they are not. */
uint64_t dnn1_ready_at(const struct live_task *task, size_t count);
