/* A row a task, with the names of the trace's keys. What is unknown is an empty cell. */
#pragma once

#include "lib/base/output.h"
#include "model/task.h"

void csv_write_header(struct output *output);
/* `wall_clock_ns` is of its start, or 0. */
void csv_write_task(struct output *output, const struct task *task, uint64_t wall_clock_ns);
