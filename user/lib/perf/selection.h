/* What to sample or count: -p, -t, -C, -a or a command. */
#pragma once

#include <linux/perf_event.h>

#include "lib/system/proc.h"

enum selection_kind {
    SELECT_NOTHING,
    SELECT_PROCESSES,
    SELECT_THREADS,
    SELECT_CPUS,
    SELECT_MACHINE,
    SELECT_COMMAND,
};

struct selection {
    enum selection_kind kind;
    pid_array ids;  /* processes, threads or CPUs; for a command, its pid once it is forked */
    char **command; /* up to a NULL */
};

static inline bool selection_is_by_cpu(const struct selection *selection)
{
    return selection->kind == SELECT_CPUS || selection->kind == SELECT_MACHINE;
}

/* Adds "1,5" or, with `ranges`, "0-3,6". */
bool selection_add_list(struct selection *selection, const char *list, bool ranges);
bool selection_has(const struct selection *selection, pid_t id);
/* Checks that all of it exists, and lists the machine's CPUs. Says why it fails. */
bool selection_resolve(struct selection *selection);
/* Appends each process that is chosen, or that has a chosen thread or could run on a chosen CPU. */
void selection_list_processes(const struct selection *selection, pid_array *pids);
bool selection_has_ended(const struct selection *selection);
/* Such as "process 9067 (app)". Free the result. */
char *selection_describe(const struct selection *selection);

/* Sets when an event starts, and whether new threads and children get it. */
void selection_shape_event(const struct selection *selection, struct perf_event_attr *attr);
/* Says why perf_event_open() failed with the negative `error`, and what to do. */
void selection_say_refused(const struct selection *selection, int error);
