/*
 * The flight recorder: keeps the latest items, and gathers alarms into traces. A forked copy of us writes
 * each trace, from its own frozen view of the ring, so a slow disk never holds up the capture.
 */
#pragma once

#include "app/service/disk.h"
#include "app/service/snapshot.h"
#include "app/service/stall_watch.h"

/* All of these must outlive the recorder. */
struct recorder_setup {
    const struct settings *settings;
    struct trace_preamble *preamble;
    struct disk *disk;
    const struct live_tasks *live;
    struct stall_watch *watch;
    /* Is told of each batch's end. `line` is what the journal got; `path` is NULL if it failed. */
    void (*on_done)(void *context, uint64_t batch, const char *path, const char *line);
    void *context;
};

struct recorder *recorder_new(const struct recorder_setup *setup);
/* After the settings have changed. */
void recorder_reload(struct recorder *recorder);
/* Writes what is still open, and waits for that. */
void recorder_finish(struct recorder *recorder);
void recorder_free(struct recorder *recorder);

void recorder_take(struct recorder *recorder, const struct item *item);
/* Returns the number of the batch that the alarm is in, or 0 if it is only counted. */
uint64_t recorder_raise(struct recorder *recorder, const struct alarm *alarm);
/* Call it after each tick, and when recorder_fd(), which may be -1, is readable. */
void recorder_step(struct recorder *recorder);
int recorder_fd(const struct recorder *recorder);

/* How far back the memory reaches. */
uint64_t recorder_reach_ns(const struct recorder *recorder);
