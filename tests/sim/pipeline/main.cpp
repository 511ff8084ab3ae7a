// A simulated program that takes frames from a camera to a result.
#include <climits>
#include <unistd.h>

#include "../app/control.h"
#include "../board/bpu.h"
#include "camera.h"
#include "loads.h"
#include "truth.h"

namespace sim::pipeline
{
// A real program links only its own board's libraries, so there is a build for each.
static void exec_right_build(const Options &options, char **argv)
{
    const bool needs_runtime = options.load != Load::Camera;
    const std::string suffix = options.board == CameraKind::X3     ? "-x3"
                               : options.board == CameraKind::V4l2 ? "-v4l2"
                                                                   : "";
    if (suffix == CAMERA_SUFFIX && needs_runtime == (linked_runtime != nullptr))
        return;
    char own_path[PATH_MAX] = "";
    if (readlink("/proc/self/exe", own_path, sizeof(own_path) - 1) < 0)
        fail_with_errno("cannot find this program");
    std::string path = own_path;
    path = path.substr(0, path.rfind('/')) + (needs_runtime ? "/pipeline" : "/camera") + suffix;
    argv[0] = path.data();
    execv(argv[0], argv);
    fail_with_errno("cannot run " + path);
}

static CameraKind default_board(const Runtime *runtime)
{
    const std::string suffix = CAMERA_SUFFIX;
    if (!suffix.empty())
        return suffix == "-x3" ? CameraKind::X3 : CameraKind::V4l2;
    return runtime && runtime->is_ucp() ? CameraKind::S100 : CameraKind::X5;
}

static void open_hardware(const Options &options)
{
    board().is_x3 = options.board == CameraKind::X3;
    board().operators_sleep = !options.spins;
    bpu_open("");
    video().kind = options.board;
    for (int camera = 0; camera < options.cameras(); camera++) {
        video().sensors[camera].open(options.buffers, 1920, 1080);
        if (options.board == CameraKind::V4l2)
            video().sensors[camera].map_from_file();
    }
    if (options.load == Load::Media) {
        video().scalers[0].open(3, 640, 640);
        video().codecs[0].open(3, 1920, 1080);
        video().codecs[0].duration = 4 * MILLISECOND;
    }
}
} // namespace sim::pipeline

int main(int argc, char **argv)
{
    using namespace sim::pipeline;
    Runtime *runtime = linked_runtime ? linked_runtime() : nullptr;
    const Options options = parse_options(argc, argv, default_board(runtime));
    exec_right_build(options, argv);
    sim::control_init();
    truth_open(options.truth_path);
    open_hardware(options);
    if (runtime)
        runtime->load(options.model);
    run_load(options, runtime);
    truth_close();
    _exit(0); // the runtime's threads still run
}
