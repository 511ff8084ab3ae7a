/* Explains a capture that ends with no task, from what was seen of the chosen processes. */
#pragma once

#include "capture/options.h"
#include "capture/process.h"

/* What a capture saw; all zeros is nothing. Each pid is the latest such process, or 0. */
struct observations {
    pid_t chosen, with_runtime;
    pid_t unreached;   /* we could not probe or enter it */
    pid_t with_ctypes; /* and it may have been injected */
    pid_t active;      /* it called the runtime */
    pid_t with_stages; /* it called another probed library, such as a camera's */
    bool has_started_work, has_lost_events;

    char *failure; /* what a source said; from malloc */
};

/* Call it once the process is found to have the runtime, and the back end has tried to enter it. */
void no_tasks_note_runtime(struct observations *seen, const struct process *process, bool injects);
/* `process` may be NULL. */
void no_tasks_note_event(struct observations *seen, const struct process *process, const struct event *event);

void no_tasks_explain(const struct observations *seen, const struct capture_options *options, bool injects);
