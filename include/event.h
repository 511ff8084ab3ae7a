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
    __u32 lost;  /* how many events had been dropped before this one; it wraps */
    __u64 frame; /* the stack pointer at the function's entry, which pairs it with its return */
    __u64 value[EVENT_VALUES];
    char thread_name[EVENT_NAME_SIZE];
    __u8 data[];
};

/* Added to the type of a call. Its first value is the result, as an int. */
#define EVENT_RETURN 0x100

/* The comments give the values in order, then the data; after "->", what follows the result. */
enum event_type {
    /* Both generations. */
    EVENT_MODEL_LOAD = 1,   /* -> the first file's name */
    EVENT_MODEL_HANDLE = 2, /* -> model; its name */
    EVENT_WAIT = 3,         /* task -> */
    EVENT_RELEASE = 4,      /* task -> */
    EVENT_SET_CALLBACK = 5, /* task, function */
    EVENT_CALLBACK = 6,     /* task, status */
    EVENT_PROBE = 7,        /* address; the same again if it may end in a tail call -> */

    /* DNN 1.x. */
    EVENT_INFER = 16,        /* *task, model, the input's two addresses, ctrl; *ctrl -> task */
    EVENT_RESIZE = 17,       /* the same, with no model */
    EVENT_OPERATOR = 18,     /* address, the custom id in its last argument -> */
    EVENT_RI_START = 19,     /* ri id, interrupt id, hbrt's model; the first input */
    EVENT_RI_CONTINUE = 20,  /* ri id, interrupt id */
    EVENT_DRIVER_WRITE = 21, /* struct driver_record */
    EVENT_DRIVER_READ = 22,  /* struct driver_record */

    /* UCP. */
    EVENT_UCP_BUILD = 32,     /* task**, *task, model -> task */
    EVENT_UCP_ADD_MODEL = 33, /* task, model */
    EVENT_UCP_SUBMIT = 34,    /* task, sched; *sched -> */
    EVENT_UCP_SCHEDULE = 35,  /* task, its vtable */
    EVENT_UCP_OPS_READY = 36, /* a vector's begin and end, its first three ops */
    EVENT_UCP_OP_START = 37,  /* op, where GetOpId finds its task; the op's first bytes -> */
    EVENT_UCP_OP_BOUND = 38,  /* op; its first bytes */
    EVENT_UCP_HAND_OVER = 39, /* libbpu's handle of the core */
    EVENT_UCP_OP_DONE = 40,   /* op */
    EVENT_UCP_OP_ERROR = 41,  /* op, error */
    EVENT_UCP_TASK_DONE = 42, /* task */
    EVENT_UCP_RELEASE = 43,   /* task */

    NOTE_START = 128, /* the wall clock; back end, command and host, each ending in a NUL */
    NOTE_END = 129,   /* late events; the reason */
    NOTE_TICK = 130,
    NOTE_LOSS = 131,         /* events, processes that could not be traced */
    NOTE_PROCESS = 132,      /* is chosen, was seen from its start, the parent that forked it; its name */
    NOTE_EXIT = 133,         /* goes on as another program, when it began to exit */
    NOTE_GAP = 134,          /* some of the process's probes were missing until now */
    NOTE_MODEL_NAME = 135,   /* model, is a guess; its name */
    NOTE_ADDRESS_NAME = 136, /* a probed address or a vtable; its function or class */
    NOTE_SENSOR = 137,       /* thousandths; the sensor's name */
    NOTE_SWITCHES = 138,     /* the process's context switches are watched from now on; 0: no longer */
    /*
     * The thread got a CPU again: since when it had none, it was preempted; after a sleep, the longest and
     * the likely wait for the CPU, and whether those two are known.
     */
    NOTE_OFF_CPU = 139,
    NOTE_BEHIND = 140, /* from a back end to the session: events from this time on are still to come */
    NOTE_CORES_UNSURE =
        141, /* for this many ns, the driver may preempt, or serves a process that we do not see */
    NOTE_ATTACHING = 142, /* until this time, only some of the probes on the process's runtime are live */
    NOTE_TYPE_END
};

static inline int event_is_note(const struct event *event)
{
    return (event->type & ~EVENT_RETURN) >= NOTE_START;
}

/* What libcnn_intf writes to the driver, followed by `length` bytes, and reads back. */
struct driver_record {
    __u32 id, slices, length, padding;
    __u64 core_mask, run_core_mask;
    __u32 group, priority;
    __s32 status, more_padding;
    __u64 process_time; /* on writing, the estimate in us */
};
