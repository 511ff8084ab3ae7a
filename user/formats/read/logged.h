/* Builds tasks, and the cores' runs, from the marks of a vendor's log in order of time. */
#pragma once

#include "formats/read/record.h"
#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "model/core.h"

/* Zero all but `sink` to begin. */
struct logged {
    struct sink *sink;
    bool has_runs; /* the file is our `--layout vendor`, with BPU rows and counters of its own */
    uint64_t now, task_count;
    uint64_t clashes;     /* submits of a task that was still running */
    struct mark alike[8]; /* the latest marks, which differ in neither time nor rank */
    size_t alike_count;
    struct table tasks, last_results, in_flight;
    struct core cores[CORE_LIMIT];
    int64_t queued[CORE_LIMIT];
};

void logged_take_mark(struct logged *logged, const struct mark *mark);
/* Sends the tasks that were not released. */
void logged_finish(struct logged *logged);

/* The rest is shared by logged.c and logged_steps.c. */

struct logged_task {
    struct task task;
    ARRAY(struct step) steps;
    ARRAY(uint64_t) handles; /* one for each step */
    bool is_ucp, is_submitted, is_load, is_counted;
    uint64_t ready, done, estimate_ns;
    uint64_t call_begin[MARK_RELEASE + 1];
    uint64_t last_wait_end;
};

void logged_take_step(struct logged *logged, struct logged_task *live, const struct mark *mark);
bool logged_has_open_fc(const struct logged_task *live);
/* Points the task at its steps, without those that turned out to be none. */
void logged_close_steps(struct logged *logged, struct logged_task *live);
