/* The shared (ION) memory of each process: how much it holds, who allocated it, and whether it keeps growing.
 */
#pragma once

#include "analysis/stats/coverage.h"
#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "model/stage.h"

#define PEAK_BINS 64

/* A moment at which a function held more buffers than ever before. */
struct memory_peak {
    uint64_t time; /* 0: none */
    int64_t buffers, bytes;
};

/* What one function has allocated, less what was freed of that. */
struct memory_caller {
    const char *name;
    int64_t buffers, bytes;
    struct memory_peak highest;
    uint64_t origin, bin_ns;             /* the bins widen as the capture goes on */
    struct memory_peak peaks[PEAK_BINS]; /* the last in each bin */
};

struct process_memory {
    uint32_t pid;
    uint64_t live_bytes, peak_bytes;
    uint64_t allocations, failures;
    bool is_partial; /* what it allocated before we attached is not counted */

    uint64_t first_at, first_task_at, first_failure_at;
    uint64_t ended_at; /* 0 while it runs and the capture goes on */
    uint64_t allocations_since_task, unknown_frees, frames;
    ARRAY(struct memory_caller *) callers;
};

/* All zeros is empty. */
struct memory_stats {
    ARRAY(struct process_memory *) list;
    struct table by_pid; /* the latest that had each pid */
    uint64_t left_out;   /* calls of processes that did not fit in the list */
};

/* Takes any item. Returns the process if the item gave its `live_bytes`; else NULL. */
struct process_memory *memory_take(struct memory_stats *stats, const struct item *item);
/* For those who run for long: frees what is known of the process. */
void memory_forget(struct memory_stats *stats, uint32_t pid);
void memory_free(struct memory_stats *stats);

/* Whether the item is an allocation that failed. The stage then has `error`, `caller` and, if known, `bytes`.
 */
bool memory_read_failure(struct stage *stage, const struct item *item);

/* How a function's memory grew, up to the end or to the process's first failed allocation. */
struct memory_growth {
    double bytes_per_second; /* in the second half of that time */
    bool is_leak;
};

/* These two are for a process that has ended, or whose capture has. */
struct memory_growth memory_growth_of(const struct process_memory *process,
                                      const struct memory_caller *caller);
double memory_growth_rate(const struct process_memory *process);
/* Without those before its first task; negative if it had no frames. */
double memory_allocations_per_frame(const struct process_memory *process);
