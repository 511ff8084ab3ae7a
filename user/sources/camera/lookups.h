/* What the decoder cannot find out from the events: names, the clocks' offsets, and V4L2's buffers. */
#pragma once

#include "model/source.h"

#define V4L2_DEVICE_LIMIT 16
#define V4L2_BUFFER_LIMIT 32

struct camera_lookups {
    uint64_t clocks_sent_at;
    struct v4l2_use {
        uint32_t fd;
        uint64_t time;
    } uses[V4L2_DEVICE_LIMIT];
};

void camera_look_up(const struct lookup *lookup);
/* Sends a note like NOTE_CLOCKS, for any source that reads the times of other clocks. */
void send_clocks_if_due(const struct lookup *lookup, unsigned type, uint64_t *sent_at);
