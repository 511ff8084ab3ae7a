/*
 * The stretches that a process's threads spend off the CPU. Switch records do not tell when a sleeper was
 * woken, so its wait for a CPU is taken from the kernel's sum of such waits, in /proc/PID/schedstat.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "model/stream.h"

/* Set `pid` and zero the rest to begin. */
struct stretches {
    pid_t pid;
    struct table threads;
    uint64_t latest; /* the time of the last switch */
    bool has_sums;   /* the kernel keeps them */
};

/* Notes where the threads' sums stand. */
void stretches_begin(struct stretches *stretches);
void stretches_clear(struct stretches *stretches);

void stretches_leave(struct stretches *stretches, uint32_t thread, uint64_t time, bool preempted);
void stretches_return(struct stretches *stretches, uint32_t id, uint64_t time);
/* Sends a NOTE_OFF_CPU for each that has ended since the last call. */
void stretches_send(struct stretches *stretches, struct stream *stream);
