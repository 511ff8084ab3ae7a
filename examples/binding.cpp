// The model of the tutorial, as one function for detect.py. It stands for the vendor's Python binding.
#include <cstdlib>

#include "simulator.h"

namespace
{
void *load_model()
{
    const char *path = simulator::start();
    void *models = nullptr, *model = nullptr;

    if (hbDNNInitializeFromFiles(&models, &path, 1) || hbDNNGetModelHandle(&model, models, "yolov8n"))
        abort();
    return model;
}
} // namespace

// Runs the model once and waits for it. Returns its result, or -1 if it fails.
extern "C" int forward(int frame)
{
    static void *const model = load_model();
    uint64_t summary = frame, result = 0;
    const hbDNNTensor input = simulator::tensor_of(summary);
    hbDNNTensor output = simulator::tensor_of(result), *outputs = &output;
    hbDNNInferCtrlParam control{};
    void *task = nullptr;

    simulator::plan_next_task();
    if (hbDNNInfer(&task, &outputs, &input, model, &control))
        return -1;

    const bool has_failed = hbDNNWaitTaskDone(task, 0);
    return hbDNNReleaseTask(task) || has_failed ? -1 : static_cast<int>(result % 1000);
}
