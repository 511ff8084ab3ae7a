#include "hbmedia.h"

#include "../board/video.h"

using namespace sim;

constexpr int32_t FAILED = -268696588;
constexpr Nanos COUNTER_TICK = 42;

static VideoDevice &device_of(uint32_t group)
{
    if (group >= X3_FIRST_SCALER)
        return video().scalers[group - X3_FIRST_SCALER];
    return video().sensors[group];
}

static int32_t get_frame(uint32_t group, X3Frame *frame, int32_t timeout_ms)
{
    Picture picture;
    if (!device_of(group).get(picture, timeout_ms * MILLISECOND))
        return FAILED;
    const uint32_t luma = picture.width * picture.height;
    *frame = {};
    frame->pipeline = group;
    frame->id = picture.id;
    frame->counter = picture.taken / COUNTER_TICK;
    frame->wall = to_timeval(on_clock(CLOCK_REALTIME, picture.taken));
    frame->index = picture.index;
    frame->planes = 2;
    frame->width = frame->stride = picture.width;
    frame->height = picture.height;
    for (uint32_t plane = 0; plane < frame->planes; plane++) {
        frame->size[plane] = luma >> plane;
        frame->address[plane] = picture.buffer.address + plane * luma;
        frame->physical[plane] = picture.buffer.physical + plane * luma;
    }
    return 0;
}

int32_t HB_VIN_GetChnFrame(uint32_t pipeline, uint32_t, X3Frame *frame, int32_t timeout_ms)
{
    return get_frame(pipeline, frame, timeout_ms);
}

int32_t HB_VIN_ReleaseChnFrame(uint32_t pipeline, uint32_t, X3Frame *frame)
{
    device_of(pipeline).release(frame->index);
    return 0;
}

int32_t HB_VPS_GetChnFrame(int32_t group, int32_t, X3Frame *frame, int32_t timeout_ms)
{
    return get_frame(group, frame, timeout_ms);
}

int32_t HB_VPS_GetChnFrame_Cond(int32_t group, int32_t, X3Frame *frame, int32_t timeout_ms, int32_t)
{
    return get_frame(group, frame, timeout_ms);
}

int32_t HB_VPS_ReleaseChnFrame(int32_t group, int32_t, X3Frame *frame)
{
    device_of(group).release(frame->index);
    return 0;
}

int32_t HB_VPS_SendFrame(int32_t group, X3Frame *frame, int32_t)
{
    if (group < X3_FIRST_SCALER)
        return FAILED;
    Converter &scaler = video().scalers[group - X3_FIRST_SCALER];
    const Nanos taken = static_cast<Nanos>(frame->counter) * COUNTER_TICK;
    return scaler.put(pixels(frame->address[0]), frame->id, taken) ? 0 : FAILED;
}

int32_t HB_VOT_SendFrame(uint8_t, uint8_t, X3DisplayFrame *frame, int32_t)
{
    sleep_for(500 * MICROSECOND);
    return frame->address ? 0 : FAILED;
}
