#include "multimedia.h"

#include "../board/video.h"

using namespace sim;

constexpr int32_t FAILED = -268435443;
constexpr uint32_t STREAM_SIZE = 40000;

static void describe(CodecBuffer *buffer, bool is_stream, const Picture &from)
{
    *buffer = {};
    buffer->is_stream = is_stream;
    if (is_stream) {
        buffer->stream = {from.buffer.address, from.buffer.physical, STREAM_SIZE, from.id, 0, from.index};
        return;
    }
    CodecPicture &picture = buffer->picture;
    picture.address[0] = from.buffer.address;
    picture.physical[0] = from.buffer.physical;
    picture.size = from.buffer.size;
    picture.width = from.width;
    picture.height = from.height;
    picture.pts = from.id;
    picture.index = from.index;
}

// The codec reads its input when it is queued, so one buffer is enough.
int32_t hb_mm_mc_dequeue_input_buffer(CodecContext *context, CodecBuffer *buffer, int32_t)
{
    static Picture inputs[MAX_CAMERAS];
    Picture &input = inputs[context->instance];
    if (!input.buffer.address) {
        input = video().codecs[context->instance].buffer(0);
        input.buffer = ion_allocate(input.buffer.size);
    }
    describe(buffer, !context->is_encoder, input);
    return input.buffer.address ? 0 : FAILED;
}

int32_t hb_mm_mc_queue_input_buffer(CodecContext *context, CodecBuffer *buffer, int32_t)
{
    uint8_t *address = buffer->is_stream ? buffer->stream.address : buffer->picture.address[0];
    const uint64_t pts = buffer->is_stream ? buffer->stream.pts : buffer->picture.pts;
    return video().codecs[context->instance].put(pixels(address), pts, 0) ? 0 : FAILED;
}

int32_t hb_mm_mc_dequeue_output_buffer(CodecContext *context, CodecBuffer *buffer, void *, int32_t timeout_ms)
{
    Picture output;
    if (!video().codecs[context->instance].get(output, timeout_ms * MILLISECOND))
        return FAILED;
    describe(buffer, context->is_encoder, output);
    return 0;
}

int32_t hb_mm_mc_queue_output_buffer(CodecContext *context, CodecBuffer *buffer, int32_t)
{
    video().codecs[context->instance].release(buffer->is_stream ? buffer->stream.index
                                                                : buffer->picture.index);
    return 0;
}
