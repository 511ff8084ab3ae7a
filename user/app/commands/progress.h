/* The live line of a capture, on a terminal. */
#pragma once

#include "model/item.h"

struct progress {
    struct sink sink;
    uint64_t started_at, shown_at;
    uint64_t tasks, tasks_shown, lost_events;
};

void progress_init(struct progress *progress);
