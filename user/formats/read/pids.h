/*
 * Tells apart processes that have the same pid, in logs that were joined with cat. Containers often have one.
 * Each process numbers its tasks from the start, so a new one shows when an early number is used again.
 */
#pragma once

#include "formats/read/record.h"
#include "lib/base/table.h"

/* Added to the pid of each further process. No real pid is as large. */
#define PID_ALIAS_STEP 10000000

/* All zeros is an empty one. */
struct pids {
    struct table processes;
    struct logged_process *latest;
    uint32_t shared_pid; /* one that got an alias, or 0 */
};

/* Takes marks in the order of the file, and changes the pid of those that are of a further process. */
void pids_assign(struct pids *pids, struct mark *mark);
void pids_free(struct pids *pids);
