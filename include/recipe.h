/*
 * What one probe fetches. The BPF programs are templates with a hole for each of these numbers; the
 * daemon fills them in and loads a copy, and the verifier then drops the code that is not needed. So a
 * probe can sit wherever it is cheapest, with no attach cookie (5.15) and no lookup when it fires.
 */
#pragma once

#include "event.h"

#define FETCH_LOADS 3
#define SAVED_VALUES 2

/* A hole is a move of one of these, plus the index of a number in the recipe. */
#define HOLE_MARK 0x7b900000
#define REGISTER_HOLE_MARK 0x7b910000 /* the number is the offset of the load that follows */

enum fetch_source {
    FETCH_ZERO,
    FETCH_REGISTER,
    FETCH_SAVED_FIRST,
    FETCH_SAVED_SECOND
};

/* Start from the source; `loads` times, add an offset and read a word; then add `add`. */
struct fetch {
    __s32 source, register_offset, loads, offset[FETCH_LOADS], add;
};

enum data_kind {
    DATA_NONE,
    DATA_BYTES,
    DATA_TEXT,
    DATA_OBJECT,  /* EVENT_DATA_LIMIT bytes, or those before the page ends */
    DATA_RECORDS, /* an event for each record of an array; value[0] is their size in all */
};

/* The most records that one hit can turn into events, and the size of the largest. */
#define RECORD_LIMIT 16
#define RECORD_SIZE_LIMIT 64

struct recipe {
    __s32 type;
    __s32 silent;          /* it only saves */
    __s32 saves, restores; /* from an entry to its return, for each thread and type */
    struct fetch entry_sp, value[EVENT_VALUES], save[SAVED_VALUES], data;
    __s32 data_kind, data_size, length_offset;
};

/* The one entry of the `state` map. */
struct capture_state {
    __u32 enabled;
    __u32 lost;
    __u64 wake_above;                /* bytes in the ring buffer */
    __u64 pidns_device, pidns_inode; /* the tracer's; 0 if it is the initial namespace */
};
