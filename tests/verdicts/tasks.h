// Runs tasks on a simulated runtime, DNN 1.x or with -DUCP the other, and keeps the program's own
// measurement.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <list>
#include <mutex>
#include <unistd.h>

#include "../sim/board/bpu.h"
#ifdef UCP
#include "../sim/ucp/ucp.h"
#else
#include "../sim/dnn1/dnn.h"
#endif

using sim::MILLISECOND;
using sim::Nanos;

inline Nanos thread_cpu_time()
{
    timespec used{};

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * sim::SECOND + used.tv_nsec;
}

// What the kernel has counted for this thread.
struct ThreadTimes {
    Nanos running = 0, waiting = 0;

    static ThreadTimes read()
    {
        ThreadTimes times;

        std::ifstream("/proc/thread-self/schedstat") >> times.running >> times.waiting;
        times.running = thread_cpu_time();
        return times;
    }
};

struct Measurement {
    sim::Record record;
    ThreadTimes outside; // of the runtime's calls, from the thread's last result to this one
    Nanos returned = 0;
    bool refused = false, released = false;
};

inline std::mutex measurements_lock;
inline std::list<std::shared_ptr<Measurement>> measurements;

inline sim::StepSpec bpu(double ms)
{
    return {sim::StepKind::Segment, "", static_cast<Nanos>(ms * MILLISECOND)};
}

struct Model {
    void *packed = nullptr, *handle = nullptr;
    const sim::ModelSpec *spec;
    int priority = 0;
    int core = -1; // any

    Model(const char *name, const std::vector<sim::StepSpec> &steps)
    {
        static const sim::StepSpec loading{sim::StepKind::Operator, "ModelLoad", 0};

        // In UCP, loading a model is a task.
        sim::current_record() = std::make_shared<sim::Record>();
        sim::current_record()->steps.push_back({&loading});
        sim::store_model_file(name, {name, steps});
        spec = sim::find_model_file(name);
        if (hbDNNInitializeFromFiles(&packed, &name, 1) || hbDNNGetModelHandle(&handle, packed, name))
            abort();
    }
};

class Task
{
    const Model &model;
    std::shared_ptr<Measurement> own = std::make_shared<Measurement>();
    uint64_t in = 0, out = 0;
    hbDNNTensor input{{{reinterpret_cast<uintptr_t>(&in), &in, sizeof(in)}}, 0};
    hbDNNTensor output{{{reinterpret_cast<uintptr_t>(&out), &out, sizeof(out)}}, 0};
    void *handle = nullptr;

    int call_runtime(const std::function<int()> &call)
    {
        static thread_local ThreadTimes last;
        const ThreadTimes times = ThreadTimes::read();

        if (last.running) {
            own->outside.running += times.running - last.running;
            own->outside.waiting += times.waiting - last.waiting;
        }

        const int error = call();
        last = ThreadTimes::read();
        return error;
    }

public:
    sim::Record &record = own->record;

    // A BPU's time varies little: by up to 1% here.
    explicit Task(const Model &model_, double slowdown = 1) : model(model_)
    {
        for (const sim::StepSpec &step : model.spec->steps)
            record.steps.push_back({&step, static_cast<Nanos>(step.duration * (slowdown + drand48() / 100))});
        record.models = {model.spec->name};
        record.priority = model.priority;
        record.thread = gettid();

        const std::lock_guard<std::mutex> held(measurements_lock);
        measurements.push_back(own);
    }

    // Only UCP builds a task in a call of its own.
    void build()
    {
        sim::current_record() = {own, &record};
#ifdef UCP
        if (!handle)
            own->refused = hbDNNInferV2(&handle, &output, &input, model.handle);
#endif
    }

    bool submit()
    {
        build();
        own->refused = own->refused || call_runtime([&] {
                           record.start = sim::now();
#ifdef UCP
                           hbUCPSchedParam control{model.priority, 0,
                                                   model.core < 0 ? UCP_ANY_CORE : 1U << model.core, 0};
                           return hbUCPSubmitTask(handle, &control);
#else
                           hbDNNTensor *outputs = &output;
                           hbDNNInferCtrlParam control{model.core + 1, 0, model.priority, 0, 0, {}};
                           return hbDNNInfer(&handle, &outputs, &input, model.handle, &control);
#endif
                       });
        return !own->refused;
    }

    bool wait(int timeout_ms = 0)
    {
        return !call_runtime([&] {
            record.asked = sim::now();
#ifdef UCP
            const int error = hbUCPWaitTaskDone(handle, timeout_ms);
#else
            const int error = hbDNNWaitTaskDone(handle, timeout_ms);
#endif
            own->returned = sim::now();
            record.result = error ? 0 : own->returned;
            return error;
        });
    }

    void release()
    {
#ifdef UCP
        hbUCPReleaseTask(handle);
#else
        hbDNNReleaseTask(handle);
#endif
        own->released = true;
    }

    void finish()
    {
        wait();
        release();
    }
};

inline void infer(const Model &model, double slowdown = 1)
{
    Task task(model, slowdown);

    if (task.submit())
        task.finish();
}

// For a thread that runs no task.
inline void write_thread_times(const char *path, Nanos start)
{
    const ThreadTimes times = ThreadTimes::read();

    std::ofstream(path) << R"({"length": )" << sim::now() - start << R"(, "running": )" << times.running
                        << R"(, "waiting": )" << times.waiting << "}\n";
}

// One JSON object for each task. Times are nanoseconds, and 0 did not happen.
inline void write_measurements(const char *path)
{
    std::ofstream file(path);

    for (const auto &own : measurements) {
        const sim::Record &record = own->record;
        Nanos on_bpu = 0, queued = 0, operators = 0, conversion = 0, done = 0;

        for (const sim::Step &step : record.steps) {
            const sim::StepKind kind = step.spec->kind;
            Nanos &sum = kind == sim::StepKind::Segment    ? on_bpu
                         : kind == sim::StepKind::Operator ? operators
                                                           : conversion;

            sum += step.end - step.start;
            queued += step.queued;
            done = std::max(done, step.end);
        }

        const std::pair<const char *, Nanos> fields[] = {
            {"thread", record.thread},
            {"priority", record.priority},
            {"start", record.start},
            {"asked", record.asked},
            {"returned", own->returned},
            {"result", record.result},
            {"done", done},
            {"bpu", on_bpu},
            {"queued", queued},
            {"operators", operators},
            {"conversion", conversion},
            {"refused", own->refused},
            {"released", own->released},
            {"running", own->outside.running},
            {"waiting", own->outside.waiting},
            {"estimate", record.steps[0].spec->duration},
        };
        file << R"({"model": ")" << record.models[0] << '"';
        for (const auto &[key, value] : fields)
            file << ", \"" << key << "\": " << value;
        file << "}\n";
    }
}
