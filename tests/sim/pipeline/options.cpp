#include "options.h"

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "../app/parse.h"

namespace sim::pipeline
{
static const char HELP[] = R"(Usage: pipeline [OPTION]...
A program that takes frames from a simulated camera to a result.

  --board NAME       x3, x5-2024, x5, s100, or v4l2 for a USB camera (x5; with UCP, s100)
  --load NAME        loop         one thread copies each frame into one reused tensor (the default)
                     behind       the same, slower than the camera, so the driver skips frames
                     queue        a queue drops its oldest frame; the camera's buffer is the tensor
                     copy         the same, but frames are copied before and after the queue
                     marks        as copy, with the marks of bputraced.h
                     pool         an input is allocated for each frame; two workers; a full queue drops the newest
                     two-cameras  a loop for each; the second camera has 2/3 of the rate
                     media        a loop that scales, infers, encodes and displays
                     camera       a loop that only gets frames; no DNN runtime is loaded
  --frames N         stop after the sensor's Nth frame (60)
  --rate N           frames a second (30)
  --readout TIME     from the sensor's time until the frame can be got (8ms)
  --first-id N       the id of the first frame (1)
  --no-ids           the sensor's id stays 0
  --no-times         the sensor's time stays 0
  --buffers N        that the camera's driver has (3; with --load queue, the depth plus 4)
  --depth N          of the queue (4; with --load pool, 10)
  --model SPEC       as for app (yolov8n=bpu:8ms,Dequantize:300us)
  --prepare TIME     the program's own code before the task (2ms)
  --postprocess TIME and after it (3ms; 35ms with behind, queue, copy, marks and pool)
  --spin             that code uses the CPU instead of sleeping
  --late N:TIME      the first frame from the Nth on that is postprocessed takes this much longer
  --leak BYTES       keep_snapshot allocates this much for each frame, and never frees it
  --ion-limit BYTES  of shared memory is left when the camera starts; then allocations fail
  --wait             print "ready", and start the camera on SIGUSR1
  --truth FILE       write what happened to each frame
)";

static bool set_flag(Options &options, const std::string &name)
{
    if (name == "--no-ids")
        options.sensor.has_ids = false;
    else if (name == "--no-times")
        options.sensor.has_times = false;
    else if (name == "--spin")
        options.spins = true;
    else if (name == "--wait")
        options.waits = true;
    else
        return false;
    return true;
}

static bool set_camera_value(Options &options, const std::string &name, const std::string &value)
{
    if (name == "--board")
        options.board = CameraKind(parse_choice(value, {"x3", "x5-2024", "x5", "s100", "v4l2"}));
    else if (name == "--frames")
        options.frames = parse_integer(value, 1);
    else if (name == "--rate")
        options.sensor.period = SECOND / parse_integer(value, 1, 100000);
    else if (name == "--readout")
        options.sensor.readout = parse_time(value);
    else if (name == "--first-id")
        options.sensor.first_id = parse_integer(value, 0);
    else if (name == "--buffers")
        options.buffers = parse_integer(value, 1, 1000);
    else
        return false;
    return true;
}

static void set_late_frame(Options &options, const std::string &value)
{
    const std::vector<std::string> parts = split(value, ':');
    if (parts.size() != 2)
        throw std::invalid_argument("'" + value + "' is not N:TIME");
    options.late_frame = parse_integer(parts[0], 1);
    options.late_by = parse_time(parts[1]);
}

static void set_program_value(Options &options, const std::string &name, const std::string &value)
{
    if (name == "--load")
        options.load = Load(parse_choice(
            value, {"loop", "behind", "queue", "marks", "copy", "pool", "two-cameras", "media", "camera"}));
    else if (name == "--depth")
        options.depth = parse_integer(value, 1, 900);
    else if (name == "--model")
        options.model = parse_model(value);
    else if (name == "--prepare")
        options.prepare = parse_time(value);
    else if (name == "--postprocess")
        options.postprocess = parse_time(value);
    else if (name == "--late")
        set_late_frame(options, value);
    else if (name == "--leak")
        options.leak_bytes = parse_integer(value, 1);
    else if (name == "--ion-limit")
        options.ion_bytes = parse_integer(value, 1);
    else if (name == "--truth")
        options.truth_path = value;
    else
        throw std::invalid_argument("unknown option " + name);
}

static void set_load_defaults(Options &options)
{
    const bool is_slow = options.load >= Load::Behind && options.load <= Load::Pool;
    if (options.postprocess < 0)
        options.postprocess = (is_slow ? 35 : 3) * MILLISECOND;
    if (!options.depth)
        options.depth = options.load == Load::Pool ? 10 : 4;
    if (!options.buffers)
        options.buffers = options.load == Load::Queue ? static_cast<int>(options.depth) + 4 : 3;
}

Options parse_options(int argc, char **argv, CameraKind default_board)
{
    Options options;
    options.board = default_board;
    options.model = parse_model("yolov8n=bpu:8ms,Dequantize:300us");
    try {
        for (int i = 1; i < argc; i++) {
            const std::string name = argv[i];
            if (name == "--help") {
                fputs(HELP, stdout);
                exit(0);
            }
            if (set_flag(options, name))
                continue;
            if (++i == argc)
                throw std::invalid_argument(name + " is unknown, or needs a value");
            if (!set_camera_value(options, name, argv[i]))
                set_program_value(options, name, argv[i]);
        }
    } catch (const std::invalid_argument &error) {
        fail(error.what());
    }
    set_load_defaults(options);
    return options;
}
} // namespace sim::pipeline
