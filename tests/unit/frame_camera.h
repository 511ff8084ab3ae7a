/* The camera and the threads that the tests of the joiner share. */
#pragma once

#include "frame_script.h"

#define FRAMES 200
#define PERIOD 30.0
#define assert_ms(actual, expected) assert_float_equal(actual, expected, 0.001)

enum {
    CAMERA = 101,
    WORKER = 102,
    LAST_THREAD = 103,
    CODEC = 201,
    CODEC_OUTPUT = 202,
    EXECUTOR = 301,
    NODE_WORKER = 302
};

static inline uint64_t buffer_of(int frame)
{
    return 0x10000 + frame % 8 * 0x1000;
}

/* It arrives 10 ms after the sensor took it. */
static inline void capture(int frame, double asked)
{
    script_stage(STAGE_CAPTURE, CAMERA, asked, frame * PERIOD, .stream = "camera 0", .has_key = true,
                 .key = frame, .origin = script_ns(frame * PERIOD - 10), .address = buffer_of(frame));
}
