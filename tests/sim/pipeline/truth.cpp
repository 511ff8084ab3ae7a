#include "truth.h"

#include <cinttypes>
#include <cstdio>
#include <unistd.h>

#include "../board/board.h"
#include "../board/video.h"

namespace sim::pipeline
{
namespace
{
std::mutex mutex;
FILE *file;
uint64_t last_got[MAX_CAMERAS];
uint64_t finished, dropped, wrong, checksum;

void write_time(const char *key, Nanos time)
{
    if (time)
        fprintf(file, ",\"%s\":%.3f", key, double(time) / MICROSECOND);
}

void write_line(const Frame &frame, const char *dropped_in)
{
    if (!file)
        return;
    const Sensor &sensor = video().sensors[frame.camera];
    fprintf(file, "{\"pid\":%d,\"camera\":%d,\"number\":%" PRIu64 ",\"id\":%" PRIu64, getpid(), frame.camera,
            frame.number, sensor.id_of(frame.number));
    if (frame.mark)
        fprintf(file, ",\"mark\":%" PRIu64, frame.mark);
    if (frame.is_late)
        fputs(",\"late\":true", file);
    if (dropped_in)
        fprintf(file, ",\"dropped\":\"%s\"", dropped_in);
    write_time("sensor_us", sensor.time_of(frame.number));
    write_time("got_us", frame.got);
    write_time("mark_us", frame.marked);
    write_time("end_us", frame.end);
    fprintf(file, ",\"steps\":[%s]}\n", frame.steps.c_str());
}
} // namespace

void Frame::note(const char *name, Nanos begin)
{
    thread_local const pid_t thread = gettid();
    char text[160];
    snprintf(text, sizeof(text), "%s{\"name\":\"%s\",\"thread\":%d,\"begin_us\":%.3f,\"end_us\":%.3f}",
             steps.empty() ? "" : ",", name, thread, double(begin) / MICROSECOND,
             double(now()) / MICROSECOND);
    steps += text;
}

void truth_open(const std::string &path)
{
    if (!path.empty() && !(file = fopen(path.c_str(), "we")))
        fail_with_errno("cannot write " + path);
}

void truth_got(Frame &frame)
{
    frame.got = now();
    Frame skipped;
    skipped.camera = frame.camera;
    for (skipped.number = last_got[frame.camera] + 1; skipped.number < frame.number; skipped.number++)
        truth_dropped(skipped, "driver");
    last_got[frame.camera] = frame.number;
}

void truth_dropped(const Frame &frame, const char *where)
{
    const std::lock_guard lock(mutex);
    dropped++;
    write_line(frame, where);
}

void truth_finished(const Frame &frame, uint64_t result, uint64_t expected)
{
    const std::lock_guard lock(mutex);
    finished++;
    wrong += result != expected;
    checksum += result;
    write_line(frame, nullptr);
}

void truth_close()
{
    if (file && fclose(file))
        fail_with_errno("cannot write the truth");
    printf("finished=%" PRIu64 " dropped=%" PRIu64 " wrong=%" PRIu64 " checksum=%016" PRIx64 "\n", finished,
           dropped, wrong, checksum);
    fflush(stdout);
}
} // namespace sim::pipeline
