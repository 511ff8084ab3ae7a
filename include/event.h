/*
 * What a probe saw, or what the daemon looked up (a note). This is also the format of saved events:
 * numbers and meanings never change, and new types get new numbers. A value of 0 could not be read.
 */
#pragma once

#include <linux/types.h>

#define EVENT_VALUES 5
#define EVENT_NAME_SIZE 16
#define EVENT_DATA_LIMIT 256 /* from a probe */
#define NOTE_DATA_LIMIT 2048

/* Set in a pid or tid that has no number in the tracer's pid namespace. */
#define FOREIGN_PID 0x40000000

struct event {
    __u64 time; /* CLOCK_MONOTONIC, ns */
    __u32 pid, tid;
    __u16 type;
    __u16 data_size;
    __u32 lost;     /* how many events had been dropped before this one; it wraps */
    __u64 entry_sp; /* the stack pointer at the function's entry, which pairs it with its return */
    __u64 value[EVENT_VALUES];
    char thread_name[EVENT_NAME_SIZE];
    __u8 data[];
};

/* Added to the type of a call. Its first value is the result, as an int. */
#define EVENT_RETURN 0x100

/*
 * The comments give the values in order, then the data; after "->", what follows the result. Each source
 * defines its own types, below NOTE_START. Taken: 1 to 6, 16 to 47 and note 135 (sources/bpu/events.h).
 * 48 to 63 and notes 150 to 153 (sources/camera/events.h).
 * 64 to 71 (sources/memory/memory.h); 72 and 73 (sources/marks/marks.h).
 * 80 to 87 and notes 157 and 158 (sources/ros2/ros2.h).
 */
enum event_type {
    EVENT_PROBE = 7,      /* of --probe: address; the same again if it may end in a tail call -> */
    EVENT_TIMED_CALL = 8, /* of a TIMED_CALL() row: the same */

    NOTE_START = 128, /* the wall clock; back end, command and host, each ending in a NUL */
    NOTE_END = 129,   /* late events; the reason */
    NOTE_TICK = 130,
    NOTE_LOSS = 131,         /* events, processes that could not be traced */
    NOTE_PROCESS = 132,      /* is chosen, was seen from its start, the parent that forked it; its name */
    NOTE_EXIT = 133,         /* goes on as another program, when it began to exit */
    NOTE_GAP = 134,          /* probes of the process were missing until now; 1 if none was on a return */
    NOTE_ADDRESS_NAME = 136, /* a probed address or a vtable; its function or class */
    NOTE_SENSOR = 137,       /* thousandths; the sensor's name */
    NOTE_SWITCHES = 138,     /* the process's context switches are watched from now on; 0: no longer */
    /*
     * The thread got a CPU again: since when it had none, it was preempted; after a sleep, the longest and
     * the likely wait for the CPU, and whether those two are known. If it waited for Python's GIL, a struct
     * gil_note follows (model/decoder/thread_states.h).
     */
    NOTE_OFF_CPU = 139,
    NOTE_BEHIND = 140, /* from a back end to the session: events from this time on are still to come */
    NOTE_CORES_UNSURE =
        141, /* for this many ns, the driver may preempt, or serves a process that we do not see */
    NOTE_ATTACHING = 142, /* until this time, only some of the probes on the process's runtime are live */
    NOTE_HOTSPOT = 143,   /* the state, the kind of wait; its sums, call and stack (model/hotspot.c) */
    NOTE_TYPE_END
};

static inline int event_is_note(const struct event *event)
{
    return (event->type & ~EVENT_RETURN) >= NOTE_START;
}
