// The pipeline's command line.
#pragma once

#include <string>

#include "../board/board.h"
#include "../board/video.h"

namespace sim::pipeline
{
enum class Load {
    Loop,
    Behind,
    Queue,
    Marks,
    Copy,
    Pool,
    TwoCameras,
    Media,
    Camera
};

struct Options {
    CameraKind board = CameraKind::X5;
    Load load = Load::Loop;
    uint64_t frames = 60;
    SensorSpec sensor;
    int buffers = 0;
    size_t depth = 0;
    ModelSpec model;
    Nanos prepare = 2 * MILLISECOND;
    Nanos postprocess = -1;
    bool spins = false;
    uint64_t late_frame = 0;
    Nanos late_by = 0;
    uint64_t leak_bytes = 0;
    uint64_t ion_bytes = 0;
    bool waits = false;
    std::string truth_path;

    int cameras() const
    {
        return load == Load::TwoCameras ? 2 : 1;
    }
};

// Fills in the load's defaults. Exits on --help and on a mistake.
Options parse_options(int argc, char **argv, CameraKind default_board);
} // namespace sim::pipeline
