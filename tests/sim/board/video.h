// The video hardware and its drivers: sensors, scalers and codecs. Like the BPU they have no thread. Times
// are computed, so they are exact however late the program wakes.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <vector>

#include "clock.h"
#include "ion.h"

namespace sim
{
constexpr int MAX_CAMERAS = 2;

enum class CameraKind {
    X3,
    X5In2024,
    X5,
    S100,
    V4l2
};

// A buffer that a device has filled. Its first 8 bytes stand for all its pixels.
struct Picture {
    IonBuffer buffer;
    int index = 0; // among the device's buffers
    int width = 0;
    int height = 0;
    uint64_t id = 0; // the sensor's, or a codec's pts
    Nanos taken = 0; // the sensor's frame-start interrupt
    Nanos ready = 0;
};

inline uint64_t &pixels(void *address)
{
    return *static_cast<uint64_t *>(address);
}

// Has a few NV12 buffers. It hands out the filled ones in order, and the program gives them back.
class VideoDevice
{
public:
    void open(int buffers, int width, int height);
    // False after the timeout.
    bool get(Picture &picture, Nanos timeout);
    void release(int index);
    // Readable when a get would probably not block.
    int descriptor() const;
    const Picture &buffer(int index) const;
    // A V4L2 program maps its buffers from the device's file. This makes such a file, and maps them from it.
    void map_from_file();
    int file() const;
    uint32_t file_offset(int index) const;

protected:
    // Does what the hardware has done by now. Returns when it will next fill a buffer by itself.
    virtual Nanos catch_up() = 0;
    // False if no buffer is free.
    bool fill(uint64_t content, uint64_t id, Nanos taken, Nanos ready);
    void announce_change();

    std::mutex mutex_;

private:
    std::condition_variable changed_;
    std::vector<Picture> pictures_;
    std::deque<int> free_;
    std::deque<int> filled_;
    int timer_ = -1;
    int file_ = -1;
};

struct SensorSpec {
    Nanos period = SECOND / 30;
    Nanos readout = 8 * MILLISECOND;
    Nanos delay = 0; // until it starts
    uint64_t first_id = 1;
    bool has_ids = true;
    bool has_times = true;
};

// Takes a frame in each period, and skips it if no buffer is free. A frame's pixels are its number, from 1.
class Sensor : public VideoDevice
{
public:
    void start(const SensorSpec &spec);
    uint64_t id_of(uint64_t number) const;
    Nanos time_of(uint64_t number) const;

private:
    Nanos catch_up() override;

    SensorSpec spec_;
    Nanos start_ = 0;
    uint64_t next_number_ = 1;
};

// A scaler or a codec. It works on one picture at a time, and keeps its pixels, id and time.
class Converter : public VideoDevice
{
public:
    Nanos duration = 2 * MILLISECOND;

    // False if no buffer is free for the output.
    bool put(uint64_t content, uint64_t id, Nanos taken);

private:
    Nanos catch_up() override;

    Nanos busy_until_ = 0;
};

// What a board and its configuration files would decide. The app sets it up; the libraries use it.
struct Video {
    CameraKind kind = CameraKind::X5;
    Sensor sensors[MAX_CAMERAS];
    Converter scalers[MAX_CAMERAS];
    Converter codecs[MAX_CAMERAS];
};

Video &video();

// A CLOCK_MONOTONIC time on another clock. The time 0 stays 0.
Nanos on_clock(clockid_t clock, Nanos time);

inline timeval to_timeval(Nanos time)
{
    return {time / SECOND, time % SECOND / MICROSECOND};
}
} // namespace sim
