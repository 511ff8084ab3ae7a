// The model of the tutorial, as one function for detect.py. It stands for the vendor's Python binding.
#include <cstdlib>

#include "simulator.h"

namespace
{
struct Model {
    void *all = nullptr, *handle = nullptr;

    Model()
    {
        const char *path = simulator::start();

        if (hbDNNInitializeFromFiles(&all, &path, 1) || hbDNNGetModelHandle(&handle, all, "yolov8n"))
            abort();
    }

    ~Model()
    {
        hbDNNRelease(all);
    }
};
} // namespace

// Runs the model once and waits for it. Returns its result, or -1 if it fails.
extern "C" int forward(int frame)
{
    static const Model model;
    uint64_t summary = frame, result = 0;
    const hbDNNTensor input = simulator::tensor_of(summary);
    hbDNNTensor output = simulator::tensor_of(result), *outputs = &output;
    hbDNNInferCtrlParam control{};
    void *task = nullptr;

    simulator::plan_next_task();
    if (hbDNNInfer(&task, &outputs, &input, model.handle, &control))
        return -1;

    const bool has_failed = hbDNNWaitTaskDone(task, 0);
    return hbDNNReleaseTask(task) || has_failed ? -1 : static_cast<int>(result % 1000);
}
