/* What a trace that starts in the middle of a capture must repeat: the start, the names and the sensors. */
#pragma once

#include "lib/base/table.h"
#include "model/item.h"

/* All zeros is an empty one. */
struct trace_preamble {
    struct capture_start start;
    uint64_t now;         /* the latest tick */
    uint64_t lost_events; /* since the start */
    struct table names, sensors;
};

void preamble_take(struct trace_preamble *preamble, const struct item *item);
void preamble_free(struct trace_preamble *preamble);

/* Forgets the processes that ended before `time`. */
void preamble_forget_before(struct trace_preamble *preamble, uint64_t time);
/* Sends ITEM_START and the names, for a trace that starts at `time`. */
void preamble_send(struct trace_preamble *preamble, uint64_t time, struct sink *sink);
/* Sends each sensor's last reading, as of `time`. */
void preamble_send_sensors(struct trace_preamble *preamble, uint64_t time, struct sink *sink);

/* By the wall clock as it is set now. */
uint64_t wall_clock_of(uint64_t time);

/* Passes on a part of a capture as a capture of its own. */
struct partial_trace {
    struct sink sink, *next;
    uint64_t whole_from; /* an earlier task's calls and runs may be missing */
    uint64_t tasks, lost_events;
};

void partial_trace_begin(struct partial_trace *partial, struct trace_preamble *preamble, uint64_t time,
                         struct sink *next);
void partial_trace_end(struct partial_trace *partial, uint64_t time, const char *reason);
