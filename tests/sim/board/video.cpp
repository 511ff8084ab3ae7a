#include "video.h"

#include <sys/mman.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "board.h"

namespace sim
{
constexpr Nanos NEVER = INT64_MAX;

Video &video()
{
    static Video instance;
    return instance;
}

Nanos on_clock(clockid_t clock, Nanos time)
{
    constexpr Nanos UNDISTURBED = 100 * MICROSECOND;
    if (time == 0)
        return 0;
    timespec other{};
    Nanos before = 0;
    for (int tries = 0; tries < 10 && now() - before > UNDISTURBED; tries++) {
        before = now();
        clock_gettime(clock, &other);
    }
    return time + (other.tv_sec * SECOND + other.tv_nsec - before);
}

void VideoDevice::open(int buffers, int width, int height)
{
    for (int index = 0; index < buffers; index++) {
        pictures_.push_back({ion_allocate(width * height * 3 / 2), index, width, height});
        free_.push_back(index);
    }
    timer_ = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (timer_ < 0)
        fail_with_errno("cannot make a video device");
}

int VideoDevice::descriptor() const
{
    return timer_;
}

const Picture &VideoDevice::buffer(int index) const
{
    return pictures_.at(index);
}

void VideoDevice::map_from_file()
{
    file_ = memfd_create("video", MFD_CLOEXEC);
    if (file_ < 0 || ftruncate(file_, file_offset(static_cast<int>(pictures_.size()))))
        fail_with_errno("cannot make a video device's file");
    for (const Picture &picture : pictures_) {
        if (mmap(picture.buffer.address, picture.buffer.size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                 file_, file_offset(picture.index)) == MAP_FAILED)
            fail_with_errno("cannot map a video buffer");
    }
}

int VideoDevice::file() const
{
    return file_;
}

uint32_t VideoDevice::file_offset(int index) const
{
    const uint64_t page = getpagesize();
    return index * ((pictures_.front().buffer.size + page - 1) / page * page);
}

bool VideoDevice::fill(uint64_t content, uint64_t id, Nanos taken, Nanos ready)
{
    if (free_.empty())
        return false;
    Picture &picture = pictures_[free_.front()];
    free_.pop_front();
    pixels(picture.buffer.address) = content;
    picture.id = id;
    picture.taken = taken;
    picture.ready = ready;
    filled_.push_back(picture.index);
    return true;
}

void VideoDevice::announce_change()
{
    const Nanos next = catch_up();
    const Nanos ready = filled_.empty() ? next : pictures_[filled_.front()].ready;
    const itimerspec setting{{}, {ready / SECOND, ready % SECOND}};
    timerfd_settime(timer_, TFD_TIMER_ABSTIME, &setting, nullptr);
    changed_.notify_all();
}

bool VideoDevice::get(Picture &picture, Nanos timeout)
{
    const Nanos deadline = now() + timeout;
    std::unique_lock lock(mutex_);
    for (Nanos next = catch_up(); filled_.empty(); next = catch_up()) {
        if (now() >= deadline)
            return false;
        changed_.wait_for(lock, std::chrono::nanoseconds(std::min(next, deadline) - now()));
    }
    picture = pictures_[filled_.front()];
    filled_.pop_front();
    announce_change();
    lock.unlock();
    sleep_until(picture.ready);
    return true;
}

void VideoDevice::release(int index)
{
    const std::lock_guard lock(mutex_);
    catch_up();
    free_.push_back(index);
    announce_change();
}

void Sensor::start(const SensorSpec &spec)
{
    const std::lock_guard lock(mutex_);
    spec_ = spec;
    start_ = now() + spec.delay;
    announce_change();
}

uint64_t Sensor::id_of(uint64_t number) const
{
    const uint64_t mask = video().kind == CameraKind::X3 ? UINT16_MAX : UINT32_MAX;
    return spec_.has_ids ? (spec_.first_id + number - 1) & mask : 0;
}

Nanos Sensor::time_of(uint64_t number) const
{
    return start_ + static_cast<Nanos>(number) * spec_.period;
}

Nanos Sensor::catch_up()
{
    if (!start_)
        return NEVER;
    for (const Nanos time = now(); time_of(next_number_) <= time; next_number_++) {
        const Nanos taken = time_of(next_number_);
        fill(next_number_, id_of(next_number_), spec_.has_times ? taken : 0, taken + spec_.readout);
    }
    return time_of(next_number_) + spec_.readout;
}

bool Converter::put(uint64_t content, uint64_t id, Nanos taken)
{
    const std::lock_guard lock(mutex_);
    const Nanos ready = std::max(busy_until_, now()) + duration;
    if (!fill(content, id, taken, ready))
        return false;
    busy_until_ = ready;
    announce_change();
    return true;
}

Nanos Converter::catch_up()
{
    return NEVER;
}
} // namespace sim
