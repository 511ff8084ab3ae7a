/* The events of cameras, scalers, codecs and displays. See include/event.h. */
#pragma once

#include "event.h"

/* Each entry's first value is the function's address. The comments give the rest. */
enum camera_event_type {
    EVENT_VPS_GET = 48,     /* group, channel -> X3's frame */
    EVENT_VIN_GET = 49,     /* pipe, channel -> X3's frame */
    EVENT_VPS_SEND = 50,    /* group; X3's frame -> */
    EVENT_NODE_GET = 51,    /* node, channel -> the frame of X5 and S100 */
    EVENT_NODE_SEND = 52,   /* node; that frame -> */
    EVENT_CODEC_PUT = 53,   /* context, is an encoder; the buffer's description -> */
    EVENT_CODEC_GET = 54,   /* context, is an encoder -> the buffer's description */
    EVENT_V4L2_GET = 55,    /* descriptor, request -> nothing, request; struct v4l2_buffer */
    EVENT_DISPLAY = 56,     /* nothing, nothing, the picture's address -> */
    EVENT_BLIT = 57,        /* -> */
    EVENT_OPENCV_READ = 58, /* the VideoCapture -> */
    EVENT_OPENCV_WORK = 59, /* these three have no result */
    EVENT_OPENCV_SHOW = 60,
    EVENT_OPENCV_ENCODE = 61,

    NOTE_CLOCKS = 150,      /* how far the wall clock and CLOCK_MONOTONIC_RAW are ahead of ours */
    NOTE_V4L2_DEVICE = 151, /* descriptor; its path. The device's buffers are no longer known. */
    NOTE_V4L2_BUFFER = 152, /* descriptor, the buffer's offset, the address where it is mapped */
};

/* The places of an entry's values. */
enum {
    VALUE_FUNCTION,
    VALUE_DEVICE,
    VALUE_CHANNEL,
    VALUE_PICTURE,
};

/* How much of each struct is copied. None of them holds pixels. */
#define X3_FRAME_SIZE 152
#define NODE_FRAME_SIZE 200
#define CODEC_BUFFER_SIZE 112
#define V4L2_BUFFER_SIZE 88
