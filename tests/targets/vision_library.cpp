// Built as libopencv_world.so, with tail calls.
#include <linux/videodev2.h>
#include <stdexcept>
#include <sys/ioctl.h>

#include "vision.h"

// Not static, or the compiler would make a copy for each request.
__attribute__((noinline, visibility("hidden"))) int control(int fd, int request, v4l2_buffer *buffer)
{
    return ioctl(fd, request, buffer);
}

int dequeue_frame(int fd)
{
    v4l2_buffer buffer{};
    buffer.type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
    buffer.memory = V4L2_MEMORY_MMAP;
    if (control(fd, static_cast<int>(VIDIOC_DQBUF), &buffer) != 0)
        return -1;
    control(fd, static_cast<int>(VIDIOC_QBUF), &buffer);
    return static_cast<int>(buffer.index);
}

namespace cv
{
bool VideoCapture::read(Mat &image)
{
    v4l2_buffer buffer{};
    buffer.type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
    if (fd >= 0 && (ioctl(fd, VIDIOC_DQBUF, &buffer) != 0 || ioctl(fd, VIDIOC_QBUF, &buffer) != 0))
        return false;
    image.values[0] = buffer.sequence;
    cvtColor(image, image, 1, 0);
    return true;
}

void resize(const Mat &from, Mat &to, Size size, double x_scale, double y_scale, int interpolation)
{
    if (size.width == 0)
        throw std::invalid_argument("empty size");
    cvtColor(from, to, interpolation, 0);
    to.values[2] = size.width * x_scale + size.height / y_scale;
}

void cvtColor(const Mat &from, Mat &to, int code, int channels)
{
    to.values[1] = from.values[0] * 0.3 + code + channels;
}

void warpAffine(const Mat &from, Mat &to, const Mat &matrix, Size size, int flags, int border,
                const Mat &fill)
{
    to.values[3] = from.values[1] + matrix.values[2] * size.width + flags * 3 + border * 5 + fill.values[0];
}

Mat imdecode(const Mat &bytes, int flags)
{
    Mat image{};
    for (int i = 0; i < 12; i++)
        image.values[i] = bytes.values[i] * 1.5 + i + flags;
    return image;
}

void imshow(const char *, const Mat &)
{
}

float dnn::dnn4_v1::NMSBoxes(const Mat &boxes, float score, float overlap, float eta, int limit)
{
    return static_cast<float>(boxes.values[11]) * score + overlap / eta + static_cast<float>(limit);
}
} // namespace cv
