// A program with a V4L2 camera and OpenCV, but no BPU runtime. It prints all that its calls compute, and the
// addresses of its frames go to standard error. Its ten rounds begin when standard input has a line or ends.
#include <cerrno>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <linux/videodev2.h>
#include <stdexcept>
#include <sys/mman.h>
#include <unistd.h>

#include "vision.h"

constexpr size_t BUFFER_COUNT = 3, BUFFER_SIZE = 65536;

// The driver. It skips every other frame, and a frame is at least 20 ms old.
extern "C" int ioctl(int, unsigned long request, ...)
{
    static unsigned frames;
    va_list arguments;
    va_start(arguments, request);
    auto *buffer = va_arg(arguments, v4l2_buffer *);
    va_end(arguments);
    if (static_cast<uint32_t>(request) != VIDIOC_DQBUF) {
        errno = ENOTTY;
        return static_cast<uint32_t>(request) == VIDIOC_QBUF ? 0 : -1;
    }

    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    usleep(20000);
    buffer->index = ++frames % BUFFER_COUNT;
    buffer->sequence = 2 * frames;
    buffer->flags = V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC;
    buffer->timestamp = {now.tv_sec, now.tv_nsec / 1000};
    buffer->m.offset = buffer->index * BUFFER_SIZE;
    return 0;
}

static void process(cv::Mat &image, int round)
{
    cv::Mat small{};
    cv::warpAffine(image, small, image, {3, 4}, 5, 6, image);
    try {
        cv::resize(image, small, {round % 5, 7}, 0.25 + round, 1.0 / 3, 2);
    } catch (const std::invalid_argument &error) {
        printf("caught %s\n", error.what());
    }

    cv::Mat decoded = cv::imdecode(small, round);
    for (double value : decoded.values)
        printf("%a ", value);
    printf("%a\n", cv::dnn::dnn4_v1::NMSBoxes(decoded, 0.45F, 0.7F, 1.25F, 9));
    cv::imshow("window", decoded);
}

int main()
{
    int fd = memfd_create("camera", 0);
    void *buffers[BUFFER_COUNT];
    if (ftruncate(fd, 2 * BUFFER_COUNT * BUFFER_SIZE) != 0)
        return 1;
    // Half of each, so that the kernel does not merge the mappings.
    for (size_t i = 0; i < BUFFER_COUNT; i++)
        buffers[i] =
            mmap(nullptr, BUFFER_SIZE / 2, PROT_READ, MAP_SHARED, fd, static_cast<off_t>(i * BUFFER_SIZE));
    fputs("ready\n", stderr);
    getchar();

    cv::VideoCapture camera{fd}, file{-1};
    for (int round = 0; round < 10; round++) {
        cv::Mat image{};
        fprintf(stderr, "address %p\n", buffers[dequeue_frame(fd)]);
        file.read(image);
        camera.read(image);
        process(image, round);
    }
}
