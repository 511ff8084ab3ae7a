// What really happened to each frame.
#pragma once

#include <string>

#include "../board/clock.h"

namespace sim::pipeline
{
// A time of 0 means "did not happen".
struct Frame {
    int camera = 0;
    uint64_t number = 0; // counted by the sensor, from 1
    uint64_t mark = 0;
    bool is_late = false;
    Nanos got = 0;
    Nanos marked = 0;
    Nanos end = 0;
    std::string steps;

    // Notes a step of this thread that ends now.
    void note(const char *name, Nanos begin);
};

// With an empty path, only the totals are kept.
void truth_open(const std::string &path);
// Notes the frame's arrival, and those that the driver has skipped before it.
void truth_got(Frame &frame);
void truth_dropped(const Frame &frame, const char *where);
void truth_finished(const Frame &frame, uint64_t result, uint64_t expected);
// Also prints the totals.
void truth_close();
} // namespace sim::pipeline
