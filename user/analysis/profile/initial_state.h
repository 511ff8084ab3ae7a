/* What happened before sampling began, as records made from /proc. */
#pragma once

#include "analysis/profile/mapper.h"
#include "lib/perf/selection.h"

/* Sends names and mappings; with a `stack_size`, also a sample of each chosen thread that is asleep. */
void initial_state_send(const struct selection *selection, struct mapper *mapper, size_t stack_size,
                        record_handler *handle, void *context);

enum thread_activity {
    ACTIVITY_UNKNOWN, /* it has ended, or we may not look */
    ACTIVITY_RUNNABLE,
    ACTIVITY_ASLEEP,
};

/* All that /proc tells of a sleeping thread's registers. */
struct thread_sleep {
    long system_call; /* -1 if it is in none, as in a page fault */
    uint64_t pc, stack_pointer;
};

/* It does not stop or wake the thread. `sleep` is set only if the thread is asleep. */
enum thread_activity thread_read_sleep(pid_t pid, pid_t thread, struct thread_sleep *sleep);
/* Makes a snapshot, with its stack in `bytes`. Returns what proc_read_stack() does. */
ssize_t thread_copy_sleep(pid_t pid, const struct thread_sleep *sleep, uint8_t *bytes, size_t size,
                          struct thread_snapshot *snapshot);
