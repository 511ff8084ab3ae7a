// A node with no camera and no BPU. It publishes from a timer, or subscribes, or passes messages on.
#include <cstring>
#include <sys/mman.h>

#include "../board/video.h"
#include "node.h"

namespace
{
using namespace sim;
using namespace sim::ros2;

// Messages with no header, whose first bytes come as near to a stamp as usual types do.
RmwMessage headerless(uint32_t number)
{
    const uint32_t uptime = now() / SECOND;
    const double value = number * 0.25;
    RmwMessage kinds[] = {{{number}}, {{uptime, 480, number}}, {{number, 5000000}}, {}};
    memcpy(kinds[3].words, &value, sizeof(value));
    return kinds[number / 10 % std::size(kinds)];
}

// The DDS library refuses each of these before it follows a pointer.
void pass_bad_pointers()
{
    auto *page =
        static_cast<char *>(mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    memset(page, 'x', 4096);
    mprotect(page + 4096, 4096, PROT_NONE);
    for (char *bad : {static_cast<char *>(nullptr), page + 4093, page + 4096, page + 1}) {
        const RmwHandle foreign{"other", nullptr, bad};
        for (const RmwHandle *handle : {&foreign, static_cast<const RmwHandle *>(nullptr)}) {
            rmw_publish(handle, bad, nullptr);
            rmw_take_with_info(handle, bad, reinterpret_cast<bool *>(bad),
                               reinterpret_cast<RmwMessageInfo *>(bad), nullptr);
        }
        ros_trace_callback_end(bad);
    }
}
} // namespace

int main(int argc, char **argv)
{
    Node node("relay", argc, argv);
    const std::string from = node.option("--from", ""), to = node.option("--to", "");
    const RmwHandle *publisher = to.empty() ? nullptr : node.advertise(to);
    const bool has_header = node.number_option("--header", "1");
    const Nanos work = node.time_option("--work", "0ms");
    int left = node.number_option("--messages", "45");
    if (from.empty()) {
        node.add_timer(SECOND / node.number_option("--rate", "30"), [&] {
            const RmwMessage message = stamped(Layout::Header, on_clock(CLOCK_REALTIME, now()));
            sleep_for(work);
            node.publish(publisher, Layout::Header, has_header ? message : headerless(left));
            left--;
        });
    } else {
        node.subscribe(from, Layout::Header, [&](const RmwMessage &message) {
            sleep_for(work);
            if (publisher)
                node.publish(publisher, Layout::Header, message);
        });
    }
    node.start();
    if (node.number_option("--bad-pointers", "0"))
        pass_bad_pointers();
    node.spin(from.empty() ? [&] { return left == 0; } : std::function<bool()>());
    node.finish();
}
