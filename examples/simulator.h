// What the example needs only because its runtime is the simulator. On a board, a program includes the
// vendor's header and loads a real model file.
#pragma once

#include "../tests/sim/board/bpu.h"
#include "../tests/sim/dnn1/dnn.h"

namespace simulator
{
constexpr char MODEL_FILE[] = "yolov8n.bin";

// Starts the simulated BPU, and returns the path of a model for it.
// The model takes 8 ms on the BPU, and then 0.3 ms in a CPU operator. Its file exists only in memory.
inline const char *start()
{
    sim::bpu_open("");
    sim::store_model_file(MODEL_FILE, {"yolov8n",
                                       {{sim::StepKind::Segment, "bpu", 8'000'000},
                                        {sim::StepKind::Operator, "Dequantize", 300'000}}});
    return MODEL_FILE;
}

// Tells the simulated BPU how long each step of this thread's next task takes.
inline void plan_next_task()
{
    sim::current_record() = std::make_shared<sim::Record>();
    for (const sim::StepSpec &step : sim::find_model_file(MODEL_FILE)->steps)
        sim::current_record()->steps.push_back({&step, step.duration});
}

// A simulated tensor holds one number, so an image has to become one.
inline uint64_t summarize(const std::vector<uint8_t> &image)
{
    uint64_t summary = 0;
    for (size_t pixel = 0; pixel < image.size(); pixel += 7)
        summary = summary * 31 + image[pixel];
    return summary;
}

inline hbDNNTensor tensor_of(uint64_t &value)
{
    return {{{reinterpret_cast<uintptr_t>(&value), &value, sizeof(value)}}, 0};
}
} // namespace simulator
