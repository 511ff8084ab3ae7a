// The program's calls to a board's video libraries. Each build of the program links one camera_*.cpp.
#pragma once

#include <poll.h>
#include <string>

#include "../board/board.h"
#include "../board/video.h"

namespace sim::pipeline
{
constexpr int TIMEOUT_MS = 10000;

// A buffer that the program has got from a camera or a scaler, and must give back.
struct Image {
    int camera = 0;
    bool is_scaled = false;
    uint8_t *address = nullptr;
    uint64_t physical = 0;
    uint32_t size = 0;
    alignas(8) char native[256] = {}; // the library's own description

    template <typename Native> Native *as()
    {
        static_assert(sizeof(Native) <= sizeof(native));
        return reinterpret_cast<Native *>(native);
    }
};

// What the program's name ends in.
extern const char CAMERA_SUFFIX[];

Image camera_get(int camera);
Image camera_scale(Image &image);
void camera_display(Image &image);
void camera_release(Image &image);

inline void check(int32_t error, const char *call)
{
    if (error)
        fail(std::string(call) + " failed with error " + std::to_string(error));
}

inline void wait_until_readable(int fd)
{
    pollfd request{fd, POLLIN, 0};
    while (poll(&request, 1, TIMEOUT_MS) < 0 && errno == EINTR) {
    }
}
} // namespace sim::pipeline
