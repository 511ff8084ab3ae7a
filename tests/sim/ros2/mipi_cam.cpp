// A camera node. One thread gets the frames, and another publishes them with the sensor's time as their
// stamp.
#include <thread>

#include "../app/control.h"
#include "../pipeline/camera.h"
#include "node.h"

int main(int argc, char **argv)
{
    using namespace sim;
    using namespace sim::ros2;
    Node node("mipi_cam", argc, argv);
    const RmwHandle *publisher = node.advertise("/hbmem_img");
    const clockid_t clock = node.option("--stamps", "wall") == "raw" ? CLOCK_MONOTONIC_RAW : CLOCK_REALTIME;
    Sensor &sensor = video().sensors[0];
    Channel<Nanos> stamps;
    sensor.open(8, 1920, 1080);
    std::thread publishing([&] {
        while (const auto next = stamps.pop()) {
            sleep_for(MILLISECOND);
            node.publish(publisher, Layout::Loaned, stamped(Layout::Loaned, *next));
        }
    });
    node.start();
    sensor.start({});
    for (int left = node.number_option("--frames", "45"); left > 0 && !is_stopping(); left--) {
        pipeline::Image image = pipeline::camera_get(0);
        const Nanos time = sensor.time_of(pixels(image.address)), stamp = on_clock(clock, time);
        node.note("sensor", "", stamp, time);
        stamps.push(stamp);
        pipeline::camera_release(image);
    }
    stamps.close();
    publishing.join();
    node.finish();
}
