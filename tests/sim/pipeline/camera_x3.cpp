// X3's camera is bound to a group of its scaler, so frames come from that group.
#include "../media/hbmedia.h"
#include "camera.h"

namespace sim::pipeline
{
const char CAMERA_SUFFIX[] = "-x3";
constexpr int32_t CHANNEL = 2;

static int32_t group_of(const Image &image)
{
    return image.camera + (image.is_scaled ? X3_FIRST_SCALER : 0);
}

static Image get(Image image)
{
    auto *frame = image.as<X3Frame>();
    check(HB_VPS_GetChnFrame(group_of(image), CHANNEL, frame, TIMEOUT_MS), "HB_VPS_GetChnFrame");
    image.address = frame->address[0];
    image.physical = frame->physical[0];
    image.size = frame->size[0];
    return image;
}

Image camera_get(int camera)
{
    return get({camera, false});
}

Image camera_scale(Image &image)
{
    const Image scaled{image.camera, true};
    check(HB_VPS_SendFrame(group_of(scaled), image.as<X3Frame>(), TIMEOUT_MS), "HB_VPS_SendFrame");
    return get(scaled);
}

void camera_display(Image &image)
{
    X3DisplayFrame frame{image.address, image.size};
    check(HB_VOT_SendFrame(0, 0, &frame, TIMEOUT_MS), "HB_VOT_SendFrame");
}

void camera_release(Image &image)
{
    check(HB_VPS_ReleaseChnFrame(group_of(image), CHANNEL, image.as<X3Frame>()), "HB_VPS_ReleaseChnFrame");
}
} // namespace sim::pipeline
