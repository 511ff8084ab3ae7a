// A USB camera with mapped buffers.
#include <linux/videodev2.h>
#include <sys/ioctl.h>

#include "camera.h"

namespace sim::pipeline
{
const char CAMERA_SUFFIX[] = "-v4l2";

// The request is an int, as in the vendor's USB camera node, so it reaches ioctl sign-extended.
static void control(Image &image, int request)
{
    if (ioctl(video().sensors[image.camera].file(), request, image.native))
        fail_with_errno("ioctl");
}

Image camera_get(int camera)
{
    const Sensor &sensor = video().sensors[camera];
    Image image{camera};
    auto *buffer = image.as<v4l2_buffer>();
    buffer->type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
    buffer->memory = V4L2_MEMORY_MMAP;
    wait_until_readable(sensor.descriptor());
    control(image, static_cast<int>(VIDIOC_DQBUF));
    const IonBuffer &mapped = sensor.buffer(static_cast<int>(buffer->index)).buffer;
    image.address = mapped.address;
    image.physical = mapped.physical;
    image.size = buffer->bytesused;
    return image;
}

Image camera_scale(Image &)
{
    fail("a V4L2 camera has no scaler");
}

void camera_display(Image &)
{
    fail("a V4L2 camera has no display");
}

void camera_release(Image &image)
{
    control(image, static_cast<int>(VIDIOC_QBUF));
}
} // namespace sim::pipeline
