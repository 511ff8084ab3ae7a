/* The cameras, scalers and codecs of a process. They decide what a call did to a frame. */
#pragma once

#include "lib/base/table.h"
#include "sources/camera/camera.h"
#include "sources/camera/channel.h"

enum device_kind {
    DEVICE_NONE,
    DEVICE_VPS,
    DEVICE_VIN,
    DEVICE_NODE,
    DEVICE_CODEC,
    DEVICE_V4L2,
};

/* All zeros is a process that has used none. */
struct devices {
    struct table all;
    bool seen_from_start;
};

struct stage_names {
    char stream[72], sensor[48];
};

/* A call that put or got a frame. */
struct transfer {
    enum device_kind kind;
    uint64_t device;
    uint32_t channel; /* for a codec, whether it encodes */
    struct frame_info info;
    struct stage stage;       /* its track, times and error are set; the functions below set the rest */
    struct stage_names names; /* of the stage */
};

/* Call the first when the call begins, since another thread can get the frame before the call ends. */
void devices_begin_put(struct devices *devices, struct transfer *transfer);
/* `event` is the call's return. False if it moved no picture. */
bool devices_get(struct devices *devices, struct transfer *transfer, const struct event *event,
                 const struct clock_offsets *clocks, uint64_t watched_since);
void devices_take_note(struct devices *devices, const struct event *event);
void devices_visit(struct devices *devices, uint32_t pid,
                   void (*visit)(void *context, const struct camera_facts *facts), void *context);
void devices_clear(struct devices *devices);
