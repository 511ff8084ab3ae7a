// Small programs shaped like real ones, each with a known limit. run.py has the verdict that each must get.
//
//     scenarios NAME SECONDS OUTPUT [fixed]
//
// With `fixed`, the program runs with its limit removed. OUTPUT gets its own measurement of each task.
#include <condition_variable>
#include <deque>
#include <fcntl.h>
#include <map>
#include <poll.h>
#include <sys/timerfd.h>
#include <thread>

#include "tasks.h"

namespace
{
bool fixed;
Nanos deadline;

bool running()
{
    return sim::now() < deadline;
}

// Like a V4L2 device: a descriptor that becomes readable for each frame. Once fixed, a frame is always ready.
class Camera
{
    int fd = timerfd_create(CLOCK_MONOTONIC, 0);

public:
    explicit Camera(int per_second)
    {
        const timespec period{0, sim::SECOND / per_second};
        const itimerspec timer{period, period};

        timerfd_settime(fd, 0, &timer, nullptr);
    }

    bool get_frame() const
    {
        pollfd device{fd, POLLIN, 0};
        uint64_t frames;

        return running() && (fixed || (poll(&device, 1, -1) == 1 && read(fd, &frames, sizeof(frames)) > 0));
    }
};

// A null item ends one consumer.
template <typename Item> class Queue
{
    std::mutex lock;
    std::condition_variable changed;
    std::deque<Item> items;

public:
    void push(Item item)
    {
        const std::lock_guard<std::mutex> held(lock);

        items.push_back(item);
        changed.notify_one();
    }

    Item pop()
    {
        std::unique_lock<std::mutex> held(lock);

        changed.wait(held, [&] { return !items.empty(); });

        Item item = items.front();
        items.pop_front();
        return item;
    }
};

[[gnu::always_inline]] inline void compute(int milliseconds)
{
    for (const Nanos end = thread_cpu_time() + milliseconds * MILLISECOND; thread_cpu_time() < end;) {
        for (volatile int i = 0; i < 20000; i = i + 1)
            continue;
    }
}

[[gnu::noinline]] void decode_boxes(int milliseconds)
{
    compute(milliseconds);
}

[[gnu::noinline]] void fill_input(int milliseconds)
{
    compute(milliseconds);
}

void in_threads(int count, const std::function<void(int)> &work)
{
    std::vector<std::thread> threads;

    threads.reserve(count);
    for (int i = 0; i < count; i++)
        threads.emplace_back(work, i);
    for (std::thread &thread : threads)
        thread.join();
}

void infer_until_end(const Model &model, double slowdown = 1)
{
    while (running())
        infer(model, slowdown);
}

// Healthy programs, which wait for their camera.

void camera()
{
    const Model det("det", {bpu(12)});

    for (const Camera camera(30); camera.get_frame();) {
        infer(det);
        decode_boxes(3);
    }
}

void camera_two_models()
{
    const Model det("det", {bpu(8)}), seg("seg", {bpu(14)});

    for (const Camera camera(25); camera.get_frame();) {
        infer(det);
        infer(seg);
    }
}

void boxes()
{
    const Model det("det", {bpu(10)}), cls("cls", {bpu(4)});
    int frame = 0;

    for (const Camera camera(20); camera.get_frame(); frame++) {
        infer(det);
        for (int box = 0; box < 1 + frame % 4; box++)
            infer(cls);
    }
}

void feed_workers(int workers, int fill_ms)
{
    const Model det("det", {bpu(15)});
    Queue<bool> frames;

    in_threads(1 + workers, [&](int thread) {
        if (thread > 0) {
            while (fixed ? running() : frames.pop())
                infer(det);
            return;
        }
        const Nanos start = sim::now();
        for (const Camera camera(fill_ms ? 60 : 20); !fixed && camera.get_frame();) {
            fill_input(fill_ms);
            frames.push(true);
        }
        write_thread_times("feeder.times", start);
        for (int i = 0; i < workers; i++)
            frames.push(false);
    });
}

void thread_for_each()
{
    const Model det("det", {bpu(15)});

    for (const Camera camera(25); camera.get_frame();)
        std::thread([&] { infer(det); }).join();
}

// The user's own code.

void postprocess()
{
    const Model det("det", {bpu(10)});

    for (const Camera camera(60); camera.get_frame();) {
        infer(det);
        decode_boxes(fixed ? 0 : 22);
    }
}

void overlap()
{
    const Model det("det", {bpu(8)});

    while (running()) {
        Task task(det);

        task.submit();
        decode_boxes(fixed ? 0 : 24);
        task.finish();
    }
}

void build_then_fill()
{
    const Model det("det", {bpu(10)});

    while (running()) {
        Task task(det);

        task.build();
        fill_input(fixed ? 0 : 20);
        task.submit();
        task.finish();
    }
}

// Sleep that is not for input.

void slow_write()
{
    const Model det("det", {bpu(10)});
    char page[4096] = {};
    int ends[2];

    if (pipe(ends) || fcntl(ends[1], F_SETPIPE_SZ, sizeof(page)) < 0)
        abort();

    std::thread uploader([&] {
        for (char sent[sizeof(page)]; read(ends[0], sent, sizeof(sent)) > 0;)
            sim::sleep_for(fixed ? 0 : 40 * MILLISECOND);
    });
    do
        infer(det);
    while (running() && write(ends[1], page, sizeof(page)) > 0);
    close(ends[1]);
    uploader.join();
}

void held_lock()
{
    const Model det("det", {bpu(10)});
    std::mutex results;

    // The display keeps the lock while it draws.
    std::thread display([&] {
        while (running()) {
            results.lock();
            sim::sleep_for(fixed ? 0 : (30 + lrand48() % 20) * MILLISECOND);
            results.unlock();
            sim::sleep_for(2 * MILLISECOND);
        }
    });
    while (running()) {
        infer(det);
        const std::lock_guard<std::mutex> held(results);
    }
    display.join();
}

void fixed_delay()
{
    const Model det("det", {bpu(10)});

    while (running()) {
        infer(det);
        if (!fixed)
            usleep(30000);
    }
}

void busy_cpu()
{
    const Model det("det", {bpu(10)});
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    in_threads(fixed ? 1 : 6, [&](int thread) {
        sched_setaffinity(0, sizeof(one), &one);
        pthread_setname_np(pthread_self(), thread ? "planner" : "infer");
        while (running()) {
            if (thread == 0)
                infer(det);
            decode_boxes(8);
        }
    });
}

// The BPU.

void heavy_model()
{
    infer_until_end(Model("det", {bpu(40)}));
}

void two_models()
{
    const Model det("det", {bpu(20)}), seg("seg", {bpu(29)});

    while (running()) {
        infer(det);
        if (!fixed)
            infer(seg);
    }
}

void share_core(int det_ms, int seg_ms, int det_code_ms, int seg_code_ms)
{
    const Model models[] = {{"det", {bpu(det_ms)}}, {"seg", {bpu(seg_ms)}}};

    in_threads(fixed ? 1 : 2, [&](int thread) {
        while (running()) {
            infer(models[thread]);
            decode_boxes(thread ? seg_code_ms : det_code_ms);
        }
    });
}

void starved()
{
    Model det("det", {bpu(10)}), seg("seg", {bpu(10)});

    seg.priority = 200;
    in_threads(6, [&](int thread) { infer_until_end(thread ? seg : det); });
}

void backlog()
{
    const Model det("det", {bpu(40)});
    Queue<Task *> submitted;

    std::thread collector([&] {
        while (const std::unique_ptr<Task> task{submitted.pop()})
            task->finish();
    });
    for (const Camera camera(30); camera.get_frame();) {
        auto task = std::make_unique<Task>(det);

        if (task->submit())
            submitted.push(task.release());
    }
    submitted.push(nullptr);
    collector.join();
}

void throttled()
{
    infer_until_end(Model("det", {bpu(10)}), fixed ? 1 : 2);
}

void idle_core()
{
    Model det("det", {bpu(20)});

    det.core = fixed ? -1 : 0;
    in_threads(4, [&](int) { infer_until_end(det); });
}

void neighbour()
{
    const Model big("big", {bpu(40)});

    in_threads(2, [&](int) { infer_until_end(big); });
}

// The runtime.

void cpu_step(sim::StepKind kind)
{
    const sim::StepSpec step{kind, "Softmax", 30 * MILLISECOND};

    infer_until_end(fixed ? Model("det", {bpu(15)}) : Model("det", {step, bpu(15)}));
}

void hang()
{
    const Model det("det", {bpu(10)});

    for (int frame = 1; running(); frame++) {
        Task task(det);

        task.record.stuck = !fixed && frame % 20 == 10;
        task.submit();
        task.wait(500);
        task.release();
    }
}

void failing()
{
    const Model det("det", {bpu(10)});

    for (int frame = 1; running(); frame++) {
        const bool fails = !fixed && frame % 10 == 5;
        Task task(det, fails ? 30 : 1);

        task.record.steps[0].fails = fails;
        task.submit();
        task.finish();
    }
}

void leak()
{
    const Model det("det", {bpu(5)});
    std::list<Task> tasks;

    for (const Camera camera(30); camera.get_frame();) {
        Task &task = tasks.emplace_back(det);

        if (task.submit())
            task.wait();
    }
}
} // namespace

int main(int argc, char **argv)
{
    const std::map<std::string, std::function<void()>> scenarios = {
        {"camera", camera},
        {"camera-two-models", camera_two_models},
        {"boxes", boxes},
        {"capture-thread", [] { feed_workers(1, 0); }},
        {"pool", [] { feed_workers(4, 0); }},
        {"slow-feeder", [] { feed_workers(3, 40); }},
        {"thread-for-each", thread_for_each},
        {"postprocess", postprocess},
        {"overlap", overlap},
        {"build-then-fill", build_then_fill},
        {"slow-write", slow_write},
        {"held-lock", held_lock},
        {"fixed-delay", fixed_delay},
        {"busy-cpu", busy_cpu},
        {"heavy-model", heavy_model},
        {"two-models", two_models},
        {"shared-core", [] { share_core(10, 30, 0, 0); }},
        {"two-limits", [] { share_core(17, 7, 10, 10); }},
        {"two-limits-no-code", [] { share_core(17, 7, 0, 10); }},
        {"starved", starved},
        {"backlog", backlog},
        {"throttled", throttled},
        {"idle-core", idle_core},
        {"beside-neighbour", [] { infer_until_end(Model("det", {bpu(5)})); }},
        {"neighbour", neighbour},
        {"conversion", [] { cpu_step(sim::StepKind::Conversion); }},
        {"cpu-operator", [] { cpu_step(sim::StepKind::Operator); }},
        {"hang", hang},
        {"failing", failing},
        {"leak", leak},
    };

    if (argc < 4 || !scenarios.count(argv[1]))
        return 2;
    fixed = argc > 4;
    srand48(getpid());
    sim::board().cores = argv[1] == std::string("idle-core") ? 2 : 1;
    sim::board().operators_sleep = true;
    sim::bpu_open("bpu");
    deadline = sim::now() + static_cast<Nanos>(strtod(argv[2], nullptr) * sim::SECOND);
    scenarios.at(argv[1])();
    write_measurements(argv[3]);
    _Exit(0);
}
