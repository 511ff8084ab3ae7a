// A steady loop on the simulated DNN 1.x runtime, which stalls now and then.
//
//     stalls COUNT [FRAMES_BETWEEN [MILLISECONDS]]
//
// For each stall it prints the function, and the milliseconds from the result before it to the next submit.
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <semaphore.h>
#include <thread>
#include <unistd.h>
#include <vector>

#include "../sim/board/bpu.h"
#include "../sim/dnn1/dnn.h"
#include "target.h"

using sim::MILLISECOND;
using sim::Nanos;

static Nanos stall_length = 150 * MILLISECOND;
static int log_pipe[2];
static std::vector<char> log_text(1 << 17);
static std::mutex map_lock;

// The pipe holds less than the text, and its reader is late.
FRAME void save_log()
{
    std::thread reader([] {
        std::vector<char> text(log_text.size());

        sim::sleep_until(sim::now() + stall_length);
        for (size_t left = text.size(); left > 0;)
            left -= read(log_pipe[0], text.data(), left);
    });

    if (write(log_pipe[1], log_text.data(), log_text.size()) < 0)
        abort();
    reader.join();
}

FRAME void sort_boxes()
{
    for (const Nanos end = sim::now() + stall_length; sim::now() < end;)
        spin(100000);
}

FRAME void update_map()
{
    sem_t held;

    sem_init(&held, 0, 0);
    std::thread holder([&] {
        const std::lock_guard<std::mutex> guard(map_lock);

        sem_post(&held);
        sim::sleep_until(sim::now() + stall_length);
    });
    sem_wait(&held);
    map_lock.lock();
    map_lock.unlock();
    holder.join();
}

static void *submit(void *model, const sim::StepSpec &step)
{
    static uint64_t in, out;
    static hbDNNTensor input{{{reinterpret_cast<uintptr_t>(&in), &in, sizeof(in)}}, 0};
    static hbDNNTensor output{{{reinterpret_cast<uintptr_t>(&out), &out, sizeof(out)}}, 0};
    static hbDNNTensor *outputs = &output;
    hbDNNInferCtrlParam control{};
    void *task = nullptr;

    sim::current_record() = std::make_shared<sim::Record>();
    sim::current_record()->steps.push_back({&step, step.duration});
    if (hbDNNInfer(&task, &outputs, &input, model, &control))
        abort();
    return task;
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*run)();
    } stalls[] = {{"save_log", save_log}, {"sort_boxes", sort_boxes}, {"update_map", update_map}};
    const int count = argc > 1 ? atoi(argv[1]) : 3, between = argc > 2 ? atoi(argv[2]) : 12, first = 100;
    const char *name = "detector", *stalled = nullptr;
    void *packed = nullptr, *model = nullptr;
    Nanos result = 0;

    if (argc > 3)
        stall_length = atoi(argv[3]) * MILLISECOND;
    sim::bpu_open("");
    sim::store_model_file(name, {name, {{sim::StepKind::Segment, "", 5 * MILLISECOND}}});
    if (hbDNNInitializeFromFiles(&packed, &name, 1) || hbDNNGetModelHandle(&model, packed, name) ||
        pipe(log_pipe))
        abort();
    for (int frame = -first; frame < count * between; frame++) {
        if (stalled)
            printf("%s %.1f\n", stalled, static_cast<double>(sim::now() - result) / MILLISECOND);
        stalled = nullptr;

        void *task = submit(model, sim::find_model_file(name)->steps[0]);
        hbDNNWaitTaskDone(task, 0);
        result = sim::now();
        // The vendor's samples, too, use the result before they release the task.
        if (frame >= 0 && frame % between == 0) {
            stalled = stalls[frame / between % 3].name;
            stalls[frame / between % 3].run();
        }
        hbDNNReleaseTask(task);
        sim::sleep_until(sim::now() + 15 * MILLISECOND);
    }
    fflush(stdout);
    _exit(0);
}
