/* Turns the lines of the vendor's logs into records. Each struct here starts as all zeros. */
#pragma once

#include "formats/chrome/json.h"
#include "formats/input/record.h"
#include "formats/input/window.h"
#include "lib/base/table.h"

/* The vendor's two logs; our `--layout vendor` is read as the first. Each is true if the event is surely the
 * vendor's. */
bool is_dnn1_event(const struct fields *fields);
bool dnn1_read_event(struct record_window *window, const struct fields *fields);
bool ucp_read_event(struct record_window *window, const struct fields *fields);

/* Added to the pid of each further process. No real pid is as large. */
#define PID_ALIAS_STEP 10000000

/*
 * Tells apart processes that have the same pid, in logs that were joined with cat. Containers often have one.
 * Each process numbers its tasks from the start, so a new one shows when an early number is used again.
 */
struct pids {
    struct table processes;
    struct logged_process *latest;
    uint32_t shared_pid; /* one that got an alias, or 0 */
};

/* Takes log events in the order of the file, and changes the pid of those that are of a further process. */
void pids_assign(struct pids *pids, struct log_event *event);

/* The log's wall clock, from the dates that stand before its events. */
struct log_clock {
    bool known;
    uint64_t lines;
    int64_t offset_ns; /* local time, as if it were UTC, less the events' time */
};

void log_clock_learn(struct log_clock *clock, struct token prefix, uint64_t time);
/* Since 1970; 0 if unknown. */
uint64_t log_clock_at(const struct log_clock *clock, uint64_t time);
