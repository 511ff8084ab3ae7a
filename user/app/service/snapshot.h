/* One trace, from what the ring holds to its place in the output folder. */
#pragma once

#include "app/service/folder.h"
#include "app/service/item_ring.h"
#include "app/service/trace_preamble.h"
#include "app/service/triggers.h"

#define MARKED_LIMIT 32

/* The alarms that share a trace. */
struct alarm_batch {
    uint64_t number;
    uint64_t count;                    /* 0: there is none */
    struct alarm alarms[MARKED_LIMIT]; /* the first ones */
    uint64_t from, until;
    uint64_t latest; /* when its last alarm was due */
};

struct snapshot {
    const struct settings *settings;
    const struct alarm_batch *batch;
    const struct item_ring *ring;
    struct trace_preamble *preamble;
    const struct live_tasks *live; /* NULL once the capture has ended */
    struct spared spared;
};

struct snapshot_result {
    int error;
    bool folder_made;
    struct trace_name name;
    uint64_t number, size, others_size;
    char finding[512]; /* what a report on the trace says of the first alarm; may be empty */
};

void snapshot_write(const struct snapshot *snapshot, struct snapshot_result *result);
