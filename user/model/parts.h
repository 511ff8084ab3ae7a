#pragma once

#include "model/core.h"

/* Fills in `part_ns` and `late_ns` from the task's steps, which the cores have already served. */
void task_split_latency(struct task *task, const struct core cores[CORE_LIMIT]);
