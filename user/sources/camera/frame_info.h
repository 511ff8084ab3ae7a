/* Reads the structs that describe a frame. A value that is not plausible is left as 0. */
#pragma once

#include "model/stream.h"

/* In the order in which they are tried. */
enum frame_clock {
    FRAME_CLOCK_RAW,
    FRAME_CLOCK_MONOTONIC,
    FRAME_CLOCK_WALL,
    FRAME_CLOCK_COUNT
};

struct frame_info {
    const char *layout; /* NULL if none fits */
    bool is_other;      /* it is sound, metadata, or an empty buffer that a device gave back */
    bool is_decoded;    /* V4L2: the device is a codec or a scaler */
    bool is_mapped;     /* V4L2: `offset` stands for the address */
    uint64_t id;        /* a frame's id, or a codec's pts */
    unsigned id_bits;
    uint64_t stamp;        /* when it was taken, in ns */
    unsigned stamp_clocks; /* a bit for each clock that `stamp` may be on */
    uint64_t wall_stamp;   /* the same instant on the wall clock, if the struct has both */
    uint64_t address, physical, bytes, offset;
};

/* All zeros for an event that carries no such struct. */
struct frame_info frame_info_read(const struct event *event);
