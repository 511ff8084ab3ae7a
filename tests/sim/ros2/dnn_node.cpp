// Like the vendor's dnn_node: the callback prepares an input, and two workers infer and publish.
#include <thread>

#include "../app/parse.h"
#include "../board/bpu.h"
#include "../board/video.h"
#include "../pipeline/runtime.h"
#include "../pipeline/truth.h"
#include "node.h"

namespace
{
using namespace sim;
using namespace sim::ros2;

constexpr size_t QUEUE_LIMIT = 10;

struct Input {
    Nanos stamp;
    hbSysMem luma, chroma;
};

pipeline::Runtime &runtime()
{
    return *pipeline::linked_runtime();
}

void release(Input &job)
{
    runtime().deallocate(job.luma);
    runtime().deallocate(job.chroma);
}

void work(const Node &node, Channel<Input> &jobs, const RmwHandle *publisher)
{
    static std::mutex publishing;
    pthread_setname_np(pthread_self(), "worker");
    while (auto next = jobs.pop()) {
        Input &job = *next;
        pipeline::Frame unused;
        hbSysMem output = runtime().allocate(4096);
        runtime().infer(job.luma, output, unused);
        sleep_for(node.time_option("--postprocess", "3ms"));
        const std::lock_guard lock(publishing);
        node.publish(publisher, Layout::Header, stamped(Layout::Header, job.stamp));
        runtime().deallocate(output);
        release(job);
    }
}
} // namespace

int main(int argc, char **argv)
{
    Node node("dnn_node", argc, argv);
    const RmwHandle *publisher = node.advertise("/detections"), *log = node.advertise("/rosout");
    Channel<Input> jobs;
    board().operators_sleep = true;
    bpu_open("");
    runtime().load(parse_model("yolov8n=bpu:8ms"));
    node.subscribe("/image", Layout::Header, [&](const RmwMessage &message) {
        Input job{stamp_of(Layout::Header, message), runtime().allocate(65536), runtime().allocate(32768)};
        sleep_for(node.time_option("--work", "2ms"));
        runtime().write(job.luma, 1);
        runtime().write(job.chroma, 1);
        if (!jobs.push_or_drop(job, QUEUE_LIMIT, false))
            return;
        node.note("drop", "/image", job.stamp, now());
        node.publish(log, Layout::Header, stamped(Layout::Header, on_clock(CLOCK_REALTIME, now())));
        release(job);
    });
    std::thread first([&] { work(node, jobs, publisher); }), second([&] { work(node, jobs, publisher); });
    node.start();
    node.spin();
    jobs.close();
    first.join();
    second.join();
    node.finish();
}
