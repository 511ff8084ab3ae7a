/* Finds the times in which a process has no task of a model in flight: the triggers `gap` and `silent`. */
#pragma once

#include "app/service/alarm.h"
#include "app/service/settings.h"
#include "app/service/stall_watch.h"
#include "lib/base/table.h"

/* Set the first four members, and zero the rest. */
struct gaps {
    const struct settings *settings;
    const struct stall_watch *watch;
    alarm_handler *raise;
    void *context;

    uint64_t last_loss; /* the caller's: when events were last lost */
    struct table loops, threads;
    uint64_t now;
};

/* A task may come many times while it is `live`, and comes once more when it has ended. */
void gaps_take_task(struct gaps *gaps, const struct task *task, bool live);
/* Raises the alarms. Call it right after the live tasks, since one of those may fill a gap. */
void gaps_check(struct gaps *gaps, uint64_t now);
void gaps_end_process(struct gaps *gaps, uint32_t pid);
void gaps_end_capture(struct gaps *gaps);
void gaps_reload(struct gaps *gaps);
void gaps_free(struct gaps *gaps);
