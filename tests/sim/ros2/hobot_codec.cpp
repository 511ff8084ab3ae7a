// A codec node. It publishes from another thread than its callback's.
#include <thread>

#include "node.h"

int main(int argc, char **argv)
{
    using namespace sim;
    using namespace sim::ros2;
    Node node("hobot_codec", argc, argv);
    const RmwHandle *publisher = node.advertise("/image");
    const Nanos work = node.time_option("--work", "1ms");
    Channel<Nanos> stamps;
    node.subscribe("/hbmem_img", Layout::Loaned, [&](const RmwMessage &message) {
        sleep_for(work);
        stamps.push(stamp_of(Layout::Loaned, message));
    });
    std::thread output([&] {
        while (const auto next = stamps.pop()) {
            sleep_for(3 * MILLISECOND);
            node.publish(publisher, Layout::Header, stamped(Layout::Header, *next));
        }
    });
    node.start();
    node.spin();
    stamps.close();
    output.join();
    node.finish();
}
