// A V4L2 driver with no device. This ioctl hides libc's, and answers for the sensors' files.
#include <cstdarg>
#include <dlfcn.h>
#include <linux/videodev2.h>

#include "../board/video.h"
#include "../runtime/api.h"

using namespace sim;

static int dequeue(Sensor &sensor, v4l2_buffer &buffer)
{
    Picture picture;
    if (!sensor.get(picture, 10 * SECOND)) {
        errno = EAGAIN;
        return -1;
    }
    buffer.index = picture.index;
    buffer.bytesused = buffer.length = picture.buffer.size;
    buffer.flags = V4L2_BUF_FLAG_MAPPED | V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC | V4L2_BUF_FLAG_TSTAMP_SRC_SOE;
    buffer.field = V4L2_FIELD_NONE;
    buffer.timestamp = to_timeval(picture.taken);
    buffer.sequence = picture.id;
    buffer.m.offset = sensor.file_offset(picture.index);
    return 0;
}

// As in the kernel, only 32 bits of the request count.
static int answer(Sensor &sensor, uint32_t request, v4l2_buffer *buffer)
{
    if (request == VIDIOC_DQBUF)
        return dequeue(sensor, *buffer);
    if (request == VIDIOC_QBUF) {
        sensor.release(static_cast<int>(buffer->index));
        return 0;
    }
    errno = ENOTTY;
    return -1;
}

extern "C" SIM_EXPORT int ioctl(int fd, unsigned long request, ...)
{
    static const auto next = reinterpret_cast<int (*)(int, unsigned long, ...)>(dlsym(RTLD_NEXT, "ioctl"));
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    for (Sensor &sensor : video().sensors) {
        if (fd >= 0 && fd == sensor.file())
            return answer(sensor, request, static_cast<v4l2_buffer *>(argument));
    }
    return next(fd, request, argument);
}
