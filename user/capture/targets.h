/* Which processes are chosen. Follows them through forks, execs and library loads, and keeps them probed. */
#pragma once

#include "capture/no_tasks.h"
#include "capture/process.h"
#include "lib/perf/events.h"

struct targets {
    const struct capture_options *options;
    struct files files;
    struct stream *notes;

    struct table processes; /* by pid */
    struct process *list;   /* the same, oldest first */
    size_t chosen_count;
    struct perf_events *lifecycle; /* NULL if we may not have it; /proc is then read more often */
    uint64_t swept_at, updated_at, previous_update_at;
    bool changes_lost, has_failed;
    struct observations seen;
    bool announces; /* each process that gets the runtime from now on */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `process` is declared */
#define for_each_process(process, targets) \
    for (struct process *process = (targets)->list; process; process = process->next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Probes the processes that are there now; says why it fails. `command` is the held child's pid, or 0. */
bool targets_open(struct targets *targets, const struct capture_options *options, struct backend *backend,
                  struct stream *notes, pid_t command);
void targets_close(struct targets *targets);

/* Call the first before draining the back end and the second after it, so that an exit follows its events. */
void targets_update(struct targets *targets);
void targets_remove_ended(struct targets *targets);
/* For the end of a capture; targets_update() does it too. */
void targets_drain_switches(struct targets *targets);

/* The process that made an event. NULL if there are too many, or if it has no pid in our namespace. */
struct process *targets_process_of(struct targets *targets, const struct event *event);

static inline bool targets_has_chosen(const struct targets *targets, pid_t pid)
{
    const struct process *process = table_get(&targets->processes, 0, pid);

    return process && process->chosen;
}

static inline bool targets_are_open_ended(const struct targets *targets)
{
    return targets->options->all || targets->options->name || targets->options->node;
}

static inline bool targets_inject(const struct targets *targets)
{
    return targets->options->inject && targets->files.backend->enter && !targets->options->command;
}
