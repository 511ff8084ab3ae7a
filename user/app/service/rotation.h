/* Continuous recording: one trace after another in the output folder, each a capture of its own. */
#pragma once

#include "app/service/disk.h"
#include "app/service/folder.h"
#include "app/service/trace_preamble.h"
#include "app/service/triggers.h"

/* Zero all but the first four to begin. */
struct rotation {
    const struct settings *settings;
    struct trace_preamble *preamble;
    struct disk *disk;
    const struct live_tasks *live;

    struct output *output; /* NULL between files */
    struct sink *writer;
    struct partial_trace partial;
    int fd;
    uint64_t began, room;    /* the size that the file may grow to before we look at the disk again */
    uint64_t room_for_parts; /* at that look */
    uint64_t latest;         /* the end of any item so far */
    uint64_t flushed, retry_at;

    struct sink held_sink;
    struct table written_early; /* stages that are yet to come, and are in an earlier file */
};

/* Give it each item before the preamble gets it. */
void rotation_take(struct rotation *rotation, const struct item *item);
void rotation_free(struct rotation *rotation);
/* Ends the current file, if any. The next item starts another. */
void rotation_cut(struct rotation *rotation, const char *reason);
