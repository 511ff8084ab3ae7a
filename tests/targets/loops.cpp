// Loops shaped like real programs, each with a known limit, on the simulated DNN 1.x runtime.
//
//     loops SHAPE
//
// The last line is the program's own measurement, as JSON: frames a second, and a frame's mean time asleep
// and outside of tasks.
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <semaphore.h>
#include <string>
#include <thread>
#include <vector>

#include "../sim/board/bpu.h"
#include "../sim/dnn1/dnn.h"

using sim::MILLISECOND;
using sim::Nanos;

namespace
{
constexpr int FRAMES = 40;
Nanos asleep, in_tasks;

struct Model {
    void *packed = nullptr, *handle = nullptr;
    const sim::ModelSpec *spec;

    Model(const char *name, int milliseconds)
    {
        sim::store_model_file(name, {name, {{sim::StepKind::Segment, "", milliseconds * MILLISECOND}}});
        spec = sim::find_model_file(name);
        if (hbDNNInitializeFromFiles(&packed, &name, 1) || hbDNNGetModelHandle(&handle, packed, name))
            abort();
    }
};

class Task
{
    uint64_t in = 0, out = 0;
    hbDNNTensor input{{{reinterpret_cast<uintptr_t>(&in), &in, sizeof(in)}}, 0};
    hbDNNTensor output{{{reinterpret_cast<uintptr_t>(&out), &out, sizeof(out)}}, 0};
    void *handle = nullptr;

public:
    explicit Task(const Model &model, Nanos extra = 0)
    {
        const sim::StepSpec &step = model.spec->steps[0];
        hbDNNTensor *outputs = &output;
        hbDNNInferCtrlParam control{};

        sim::current_record() = std::make_shared<sim::Record>();
        sim::current_record()->steps.push_back({&step, step.duration + extra});
        if (hbDNNInfer(&handle, &outputs, &input, model.handle, &control))
            abort();
    }

    ~Task()
    {
        hbDNNWaitTaskDone(handle, 0);
        hbDNNReleaseTask(handle);
    }
};

void infer(const Model &model, Nanos extra = 0)
{
    const Nanos start = sim::now();
    {
        const Task task(model, extra);
    }
    in_tasks += sim::now() - start;
}

void compute(int milliseconds)
{
    timespec used{};
    const auto read = [&] {
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
        return used.tv_sec * sim::SECOND + used.tv_nsec;
    };

    for (const auto end = read() + milliseconds * MILLISECOND; read() < end;)
        continue;
}

void sleep_until(Nanos time)
{
    const Nanos start = sim::now();

    sim::sleep_until(time);
    asleep += sim::now() - start;
}

// Some frames hold more than others.
Nanos variation(int frame)
{
    return frame % 2 * 6 * MILLISECOND;
}
} // namespace

int main(int argc, char **argv)
{
    sim::bpu_open("");

    const Model detector("detector", 8), classifier("classifier", 4), segmenter("segmenter", 30);
    const Nanos start = sim::now();
    const auto await_camera = [&](int frame) { sleep_until(start + (frame + 1) * 50 * MILLISECOND); };
    sem_t frames;
    std::vector<std::thread> workers;

    const auto feed_pool = [&] {
        while (workers.size() < 4) {
            workers.emplace_back([&] {
                while (sem_wait(&frames) == 0)
                    infer(detector);
            });
            workers.back().detach();
        }
        sem_post(&frames);
    };

    // The classifier has a thread of its own. It pauses for lack of boxes, or because it stalls.
    const auto classify = [&](int frame, bool stalls) {
        if (workers.empty()) {
            workers.emplace_back([&, stalls] {
                for (int box = 0; sem_wait(&frames) == 0; box++) {
                    infer(classifier);
                    if (stalls && box == 28)
                        sim::sleep_until(sim::now() + 300 * MILLISECOND);
                }
            });
            workers.back().detach();
        }
        infer(detector);
        if (stalls || frame < 28 || frame > 32)
            sem_post(&frames);
        await_camera(frame);
    };

    const std::map<std::string, std::function<void(int)>> shapes = {
        {"camera", [&](int frame) { infer(detector, variation(frame)), await_camera(frame); }},
        {"boxes",
         [&](int frame) {
             infer(detector);
             for (int box = 0; box < 1 + frame % 3; box++)
                 infer(classifier);
             await_camera(frame);
         }},
        {"write",
         [&](int frame) { infer(detector, variation(frame)), sleep_until(sim::now() + 25 * MILLISECOND); }},
        {"compute", [&](int) { infer(detector), compute(25); }},
        {"overlap",
         [&](int) {
             const Task task(classifier);
             compute(25);
         }},
        {"two-models", [&](int) { infer(detector), infer(segmenter); }},
        {"new-threads",
         [&](int frame) {
             std::thread([&] { infer(detector, variation(frame)); }).join();
             std::thread([&] { infer(classifier); }).join();
             await_camera(frame);
         }},
        {"idle-classifier", [&](int frame) { classify(frame, false); }},
        {"stalled-classifier", [&](int frame) { classify(frame, true); }},
        {"pool", [&](int frame) { feed_pool(), await_camera(frame); }},
        {"slow-feeder", [&](int) { feed_pool(), compute(30); }},
    };

    if (argc != 2 || !shapes.count(argv[1]))
        return 2;
    sem_init(&frames, 0, 0);
    for (int frame = 0; frame < FRAMES; frame++)
        shapes.at(argv[1])(frame);

    const double elapsed = sim::now() - start;
    printf("{\"per_second\": %f, \"asleep_us\": %f, \"outside_us\": %f}\n", FRAMES * 1e9 / elapsed,
           asleep / 1e3 / FRAMES, (elapsed - in_tasks) / 1e3 / FRAMES);
    fflush(stdout);
    _Exit(0);
}
