// libmultimedia: the encoders and decoders of all boards.
#pragma once

#include <cstddef>

#include "../runtime/api.h"

struct CodecContext {
    int32_t codec;
    int32_t is_encoder;
    int32_t instance;
    int32_t settings[64];
};

struct CodecPicture {
    uint8_t *address[3];
    uint64_t physical[3];
    uint32_t size;
    uint32_t plane_size[3];
    int32_t width, height;
    int32_t unused[6];
    uint64_t pts;
    int32_t index;
    int32_t more[7];
};

struct CodecStream {
    uint8_t *address;
    uint64_t physical;
    uint32_t size;
    uint64_t pts;
    int32_t fd;
    int32_t index;
};

struct CodecBuffer {
    int32_t is_stream;
    union {
        CodecPicture picture;
        CodecStream stream;
    };
    void *user;
};
static_assert(offsetof(CodecBuffer, picture.size) == 56 && offsetof(CodecBuffer, picture.pts) == 104);
static_assert(offsetof(CodecBuffer, stream.size) == 24 && offsetof(CodecBuffer, stream.pts) == 32);

// A program dequeues an empty input, fills and queues it, dequeues the output, and queues that when done.
extern "C" {
SIM_EXPORT int32_t hb_mm_mc_dequeue_input_buffer(CodecContext *context, CodecBuffer *buffer,
                                                 int32_t timeout_ms);
SIM_EXPORT int32_t hb_mm_mc_queue_input_buffer(CodecContext *context, CodecBuffer *buffer,
                                               int32_t timeout_ms);
SIM_EXPORT int32_t hb_mm_mc_dequeue_output_buffer(CodecContext *context, CodecBuffer *buffer, void *info,
                                                  int32_t timeout_ms);
SIM_EXPORT int32_t hb_mm_mc_queue_output_buffer(CodecContext *context, CodecBuffer *buffer,
                                                int32_t timeout_ms);
}
