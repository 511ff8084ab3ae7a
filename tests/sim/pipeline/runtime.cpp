#include "runtime.h"

#include <unistd.h>

#include "../app/binding.h"
#include "../runtime/memory.h"
#include "camera.h"
#include "truth.h"

#ifdef SIM_UCP
#define ALLOCATE(memory, size) hbUCPMallocCached(memory, size, 0)
#define FLUSH hbUCPMemFlush
#define FREE hbUCPFree
#else
#define ALLOCATE hbSysAllocCachedMem
#define FLUSH hbSysFlushMem
#define FREE hbSysFreeMem
#endif

// The function that a report of the leak should name.
extern "C" [[gnu::noinline]] void keep_snapshot(uint32_t size)
{
    hbSysMem snapshot{};
    if (ALLOCATE(&snapshot, size) == 0)
        sim::pixels(snapshot.address) = size;
}

namespace sim::pipeline
{
namespace
{
class LinkedRuntime : public Runtime
{
public:
    LinkedRuntime()
    {
        sim_bind(&binding_);
    }

    bool is_ucp() const override
    {
        return binding_.is_ucp;
    }

    void load(const ModelSpec &model) override
    {
        static const StepSpec LOADING{StepKind::Operator, "load", 0};
        const char *path = "/opt/models/model.bin";
        void *packed = nullptr;
        spec_ = model;
        store_model_file(path, model);
        current_record() = std::make_shared<Record>();
        current_record()->steps.push_back({&LOADING});
        check(binding_.load(&packed, path, false), "loading the model");
        check(binding_.find_model(&model_, packed, model.name.c_str()), "finding the model");
    }

    hbSysMem allocate(uint32_t size) override
    {
        hbSysMem memory{};
        return ALLOCATE(&memory, size) ? hbSysMem() : memory;
    }

    void leak(uint32_t size) override
    {
        keep_snapshot(size);
    }

    void write(hbSysMem &memory, uint64_t content) override
    {
        pixels(memory.address) = content;
        check(FLUSH(&memory, FLUSH_CLEAN), "cleaning the cache");
    }

    void deallocate(hbSysMem &memory) override
    {
        check(FREE(&memory), "freeing a tensor");
    }

    uint64_t infer(const hbSysMem &input, hbSysMem &output, Frame &frame) override
    {
        hbDNNTensor input_tensor{{input}, 0}, output_tensor{{output}, 0};
        const auto record = current_record() = std::make_shared<Record>();
        for (const StepSpec &step : spec_.steps)
            record->steps.push_back({&step, step.duration});
        void *task = nullptr;
        check(binding_.submit(&task, {{model_}, &input_tensor, &output_tensor}, *record), "submitting");
        check(binding_.wait(task, 0), "waiting");
        frame.note("task", record->begin);
        check(FLUSH(&output, FLUSH_INVALIDATE), "invalidating the cache");
        check(binding_.release(task), "releasing");
        return pixels(output.address);
    }

private:
    Binding binding_{};
    ModelSpec spec_;
    void *model_ = nullptr;
};
} // namespace

Runtime *linked_runtime()
{
    static LinkedRuntime runtime;
    return &runtime;
}
} // namespace sim::pipeline
