/*
 * Finds where a stalled thread is, without stopping it. /proc tells the system call and the stack of one
 * that sleeps, and perf events sample one that runs. This needs no BPF, tracepoint or process_vm_readv.
 */
#pragma once

#include "analysis/stats/coverage.h"

struct stall_target {
    uint32_t pid, thread;
    uint64_t usual_ns;  /* how long it usually makes no event */
    uint64_t long_from; /* if the stall lasts until then, its place is wanted */
};

struct stall_place {
    uint32_t pid, thread;
    struct span seen;      /* when we looked */
    bool waits_for_thread; /* in a futex, so the cause may be in another thread */
    bool waits_for_work;   /* on a condition variable or a semaphore */
    char text[248];        /* as in "thread app was in write, called by save_log (seen for 90 ms)" */
};

/*
 * Looks for a second at most, or until `end_fd` gives the time at which the stall ended. It is for a
 * process that exits afterwards, and frees nothing. False if it saw nothing.
 */
bool stall_find_place(const struct stall_target *target, int end_fd, struct stall_place *place);
