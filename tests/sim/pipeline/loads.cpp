#include "loads.h"

#include <atomic>

#include "../../../include/bputraced.h"
#include "../app/control.h"
#include "../board/record.h"
#include "../board/threads.h"
#include "../media/multimedia.h"
#include "camera.h"
#include "truth.h"

namespace sim::pipeline
{
namespace
{
constexpr uint32_t INPUT_SIZE = 640 * 640 * 3 / 2, OUTPUT_SIZE = 84 * 8400;
constexpr uint64_t FIRST_MARK = 1000000; // so that a mark's id is never taken for the sensor's

// A frame on its way, in whichever form the load keeps it.
struct Job {
    Frame frame;
    Image image;
    uint64_t copy = 0;
    hbSysMem input{};
};

// The tensors that one thread reuses.
struct Tensors {
    hbSysMem input{}, output{};
};

Options options;
Runtime *runtime;
Channel<Job> queue;

// A mark of bputraced.h, if the frame has marks.
class Mark
{
public:
    Mark(const char *name, const Frame &frame) : is_open_(frame.mark)
    {
        if (is_open_)
            bputraced_begin(name, frame.mark);
    }

    ~Mark()
    {
        if (is_open_)
            bputraced_end();
    }

private:
    bool is_open_;
};

// Inlined, and mostly arithmetic, so that a profile shows the time in its caller.
[[gnu::always_inline]] inline void work_for(Nanos duration)
{
    const Nanos end = now() + duration;
    if (!options.spins)
        sleep_until(end);
    while (now() < end) {
        for (volatile int step = 0; step < 5000; step = step + 1) {
        }
    }
}

[[gnu::noinline]] void prepare(const Frame &frame)
{
    const Mark mark("prepare", frame);
    work_for(options.prepare);
}

[[gnu::noinline]] void postprocess(Frame &frame)
{
    static std::atomic<bool> was_late;
    const Mark mark("postprocess", frame);
    frame.is_late = options.late_frame && frame.number >= options.late_frame && !was_late.exchange(true);
    if (options.leak_bytes && runtime)
        runtime->leak(options.leak_bytes);
    work_for(options.postprocess + (frame.is_late ? options.late_by : 0));
}

Job capture(int camera)
{
    Job job;
    const Nanos begin = now();
    job.image = camera_get(camera);
    job.frame.camera = camera;
    job.frame.number = pixels(job.image.address);
    job.frame.note("get", begin);
    truth_got(job.frame);
    return job;
}

bool is_last(const Frame &frame)
{
    return is_stopping() || frame.number >= (frame.camera ? options.frames * 2 / 3 : options.frames);
}

void finish(Frame &frame, uint64_t result)
{
    if (!frame.end)
        frame.end = now();
    if (frame.mark)
        bputraced_frame_end(frame.mark);
    truth_finished(frame, result, runtime ? result_for(frame.number) : frame.number);
}

hbSysMem as_tensor(const Image &image)
{
    return {image.physical, image.address, image.size};
}

uint64_t copy_and_infer(Tensors &tensors, uint64_t content, Frame &frame)
{
    prepare(frame);
    const Mark mark("detect", frame);
    runtime->write(tensors.input, content);
    return runtime->infer(tensors.input, tensors.output, frame);
}

void encode(const Image &image, Frame &frame)
{
    static CodecContext context{0, 1, 0, {}};
    CodecBuffer input{}, output{};
    check(hb_mm_mc_dequeue_input_buffer(&context, &input, TIMEOUT_MS), "hb_mm_mc_dequeue_input_buffer");
    pixels(input.picture.address[0]) = pixels(image.address);
    input.picture.pts = video().sensors[0].time_of(frame.number) / MICROSECOND;
    const Nanos begin = now();
    check(hb_mm_mc_queue_input_buffer(&context, &input, TIMEOUT_MS), "hb_mm_mc_queue_input_buffer");
    check(hb_mm_mc_dequeue_output_buffer(&context, &output, nullptr, TIMEOUT_MS),
          "hb_mm_mc_dequeue_output_buffer");
    frame.note("encode", begin);
    check(pixels(output.stream.address) != frame.number, "encoding");
    check(hb_mm_mc_queue_output_buffer(&context, &output, TIMEOUT_MS), "hb_mm_mc_queue_output_buffer");
}

uint64_t process_media(Job &job, Tensors &tensors)
{
    Nanos begin = now();
    Image scaled = camera_scale(job.image);
    job.frame.note("scale", begin);
    const uint64_t result = runtime->infer(as_tensor(scaled), tensors.output, job.frame);
    camera_release(scaled);
    postprocess(job.frame);
    encode(job.image, job.frame);
    begin = now();
    camera_display(job.image);
    job.frame.note("display", begin);
    job.frame.end = now();
    return result;
}

uint64_t process(Job &job, Tensors &tensors)
{
    if (options.load == Load::Media)
        return process_media(job, tensors);
    const uint64_t content = pixels(job.image.address);
    const uint64_t result = runtime ? copy_and_infer(tensors, content, job.frame) : content;
    postprocess(job.frame);
    return result;
}

void run_loop(int camera, Tensors &tensors)
{
    for (bool more = true; more;) {
        Job job = capture(camera);
        const uint64_t result = process(job, tensors);
        camera_release(job.image);
        finish(job.frame, result);
        more = !is_last(job.frame);
    }
}

// Gives back what a queued job holds.
void release(Job &job)
{
    if (options.load == Load::Queue)
        camera_release(job.image);
    else if (options.load == Load::Pool)
        runtime->deallocate(job.input);
}

// False if there is no memory for the copy.
bool copy_from_camera(Job &job)
{
    job.copy = pixels(job.image.address);
    if (options.load == Load::Pool) {
        job.input = runtime->allocate(INPUT_SIZE);
        if (job.input.address) {
            prepare(job.frame);
            runtime->write(job.input, job.copy);
        }
    }
    camera_release(job.image);
    return options.load != Load::Pool || job.input.address;
}

void enqueue(Job &job)
{
    if (options.load == Load::Marks) {
        job.frame.mark = FIRST_MARK + job.frame.number;
        job.frame.marked = now();
        bputraced_frame_begin(job.frame.mark);
    }
    if (options.load != Load::Queue && !copy_from_camera(job))
        return truth_dropped(job.frame, "memory");
    if (auto dropped = queue.push_or_drop(job, options.depth, options.load != Load::Pool)) {
        release(*dropped);
        truth_dropped(dropped->frame, "queue");
    }
}

void run_producer()
{
    for (bool more = true; more;) {
        Job job = capture(0);
        more = !is_last(job.frame);
        enqueue(job);
    }
    queue.close();
}

uint64_t infer_queued(Job &job, Tensors &tensors)
{
    if (options.load == Load::Queue)
        return runtime->infer(as_tensor(job.image), tensors.output, job.frame);
    if (options.load == Load::Pool)
        return runtime->infer(job.input, tensors.output, job.frame);
    return copy_and_infer(tensors, job.copy, job.frame);
}

void run_worker(Tensors &tensors)
{
    while (auto job = queue.pop()) {
        const uint64_t result = infer_queued(*job, tensors);
        postprocess(job->frame);
        release(*job);
        finish(job->frame, result);
    }
}

void start_hardware()
{
    if (options.ion_bytes)
        ion_limit(options.ion_bytes);
    SensorSpec spec = options.sensor;
    for (int camera = 0; camera < options.cameras(); camera++) {
        video().sensors[camera].start(spec);
        // In step with the first camera, exactly half of the second's frames would wait for the BPU.
        // Their median would then depend on a single frame.
        spec.delay = spec.period * 9 / 40;
        spec.period = spec.period * 3 / 2;
    }
}
} // namespace

void run_load(const Options &chosen, Runtime *linked)
{
    options = chosen;
    runtime = linked;
    const bool has_queue = options.load >= Load::Queue && options.load <= Load::Pool;
    std::vector<Tensors> tensors(options.load == Load::Pool ? 2 : options.cameras());
    for (Tensors &own : tensors) {
        if (runtime)
            own = {runtime->allocate(INPUT_SIZE), runtime->allocate(OUTPUT_SIZE)};
    }
    announce("ready");
    if (options.waits)
        wait_for_start_signal();
    start_hardware();

    std::vector<std::thread> threads;
    for (size_t i = 0; i < tensors.size(); i++) {
        const std::string name = (has_queue ? "infer" : "camera") + std::to_string(i);
        threads.push_back(start_thread(name, [has_queue, i, &tensors] {
            if (has_queue)
                run_worker(tensors[i]);
            else
                run_loop(static_cast<int>(i), tensors[i]);
        }));
    }
    if (has_queue)
        threads.push_back(start_thread("capture", run_producer));
    for (std::thread &thread : threads)
        thread.join();
}
} // namespace sim::pipeline
