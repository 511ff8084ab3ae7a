// The program's calls to the DNN runtime.
#pragma once

#include "../board/board.h"
#include "../runtime/api.h"

namespace sim::pipeline
{
struct Frame;

class Runtime
{
public:
    virtual bool is_ucp() const = 0;
    virtual void load(const ModelSpec &model) = 0;

    // The address is null if there is no memory.
    virtual hbSysMem allocate(uint32_t size) = 0;
    virtual void leak(uint32_t size) = 0;
    virtual void write(hbSysMem &memory, uint64_t content) = 0;
    virtual void deallocate(hbSysMem &memory) = 0;

    // Runs one task, notes it in the frame, and returns its result.
    virtual uint64_t infer(const hbSysMem &input, hbSysMem &output, Frame &frame) = 0;
};

// Weak, because the camera-only builds have none.
[[gnu::weak]] Runtime *linked_runtime();
} // namespace sim::pipeline
