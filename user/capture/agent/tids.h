/* An agent in a container knows its threads by other numbers than we do. */
#pragma once

#include <sys/types.h>

#include "lib/base/table.h"

struct tids {
    struct table outer;
    uint64_t scanned_at;
    unsigned scans; /* in the second since then */
};

/* For a thread that has ended, its own number with FOREIGN_PID set. */
uint32_t tids_translate(struct tids *tids, pid_t pid, uint32_t inner);
void tids_free(struct tids *tids);
