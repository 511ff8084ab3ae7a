/* The kernel's perf records, decoded. */
#pragma once

#include <linux/perf_event.h>

#include "lib/system/proc.h"

enum perf_kind {
    PERF_SAMPLE,
    PERF_MAPPING, /* of code */
    PERF_RENAME,
    PERF_EXEC,
    PERF_FORK, /* this and the next are of threads too */
    PERF_EXIT,
    PERF_SLEEP,
    PERF_PREEMPT,
    PERF_RESUME,
    PERF_LOSS,
    PERF_OTHER,
};

/* Its pointers point into the kernel's record. What the event's `sample_type` leaves out is 0. */
struct perf_record {
    enum perf_kind kind;
    uint64_t time;
    pid_t pid, thread; /* 0 outside our namespace */
    uint32_t cpu;
    union {
        const uint64_t *sample; /* the fields that follow the CPU */
        struct mapping mapping;
        const char *name; /* after a rename or an exec */
        struct {
            pid_t pid, thread;
        } parent;
        uint64_t lost;
    };
};

/*
 * Of the fields up to PERF_SAMPLE_CPU, `sample_type` may have only TID, TIME and CPU.
 * The event must have `sample_id_all`.
 */
struct perf_record perf_record_decode(const struct perf_event_header *header, uint64_t sample_type);
uint64_t perf_record_time(const struct perf_event_header *header, uint64_t sample_type);
