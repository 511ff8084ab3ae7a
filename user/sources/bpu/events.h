/* The events of the BPU's runtimes. include/event.h says how to read the comments. Numbers never change. */
#pragma once

#include "event.h"

enum bpu_event_type {
    /* Both generations. */
    EVENT_MODEL_LOAD = 1,   /* -> the first file's name */
    EVENT_MODEL_HANDLE = 2, /* -> model; its name */
    EVENT_WAIT = 3,         /* task -> */
    EVENT_RELEASE = 4,      /* task -> */
    EVENT_SET_CALLBACK = 5, /* task, function */
    EVENT_CALLBACK = 6,     /* task, status */

    /* DNN 1.x. */
    EVENT_INFER = 16,        /* *task, model, the input's two addresses, ctrl; *ctrl -> task */
    EVENT_RESIZE = 17,       /* the same, with no model */
    EVENT_OPERATOR = 18,     /* address, the custom id in its last argument -> */
    EVENT_RI_START = 19,     /* ri id, interrupt id, hbrt's model; the first input */
    EVENT_RI_CONTINUE = 20,  /* ri id, interrupt id */
    EVENT_DRIVER_WRITE = 21, /* struct driver_record */
    EVENT_DRIVER_READ = 22,  /* struct driver_record */

    /* UCP. */
    EVENT_UCP_BUILD = 32,     /* task**, *task, model, the input's two addresses -> task */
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

    NOTE_MODEL_NAME = 135, /* model, is a guess; its name */
};

/* What libcnn_intf writes to the driver, followed by `length` bytes, and reads back. */
struct driver_record {
    __u32 id, slices, length, padding;
    __u64 core_mask, run_core_mask;
    __u32 group, priority;
    __s32 status, more_padding;
    __u64 process_time; /* on writing, the estimate in us */
};
