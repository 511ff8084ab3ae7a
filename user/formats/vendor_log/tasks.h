/* Builds tasks, and the cores' runs, from the events of a vendor's log in order of time. */
#pragma once

#include "formats/input/record.h"
#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "model/core.h"

/* Zero all but `sink` to begin. */
struct log_tasks {
    struct sink *sink;
    bool has_runs; /* the file is our `--layout vendor`, with BPU rows and counters of its own */
    uint64_t now, task_count;
    uint64_t clashes;          /* submits of a task that was still running */
    struct log_event alike[8]; /* the latest log events, which differ in neither time nor rank */
    size_t alike_count;
    struct table tasks, last_results, in_flight;
    struct core cores[CORE_LIMIT];
    int64_t queued[CORE_LIMIT];
};

void log_tasks_add(struct log_tasks *log, const struct log_event *event);
/* Sends the tasks that were not released. */
void log_tasks_finish(struct log_tasks *log);
