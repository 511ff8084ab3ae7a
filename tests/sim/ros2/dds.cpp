// In place of DDS, topics are rings in the file SIM_ROS_BUS. Each has one publisher. No socket is opened.
#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <linux/futex.h>
#include <string>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../board/board.h"
#include "../board/video.h"
#include "rmw.h"

namespace
{
using namespace sim;

constexpr size_t RING_SIZE = 4096;
constexpr int RMW_ERROR = 1, RMW_TIMEOUT = 2;

struct Sample {
    Nanos sent;
    RmwMessage message;
};

struct Topic {
    char name[64];
    std::atomic<uint64_t> count;
    std::atomic<bool> is_closed;
    Sample ring[RING_SIZE];
};

struct Bus {
    std::atomic<uint32_t> changes;
    Topic topics[8];
};

struct Endpoint {
    RmwHandle handle;
    Topic *topic;
    uint64_t next, depth;
    RmwMessage loan;
};

const char IMPLEMENTATION[] = "rmw_sim_dds";
Bus *bus;
int bus_file;
std::string release;
bool is_like_cyclone;
Nanos delay;

std::string setting(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value ? value : otherwise;
}

RmwHandle *create(const char *name, const RmwQos *qos)
{
    flock(bus_file, LOCK_EX);
    Topic *topic = std::find_if(std::begin(bus->topics), std::end(bus->topics), [&](const Topic &other) {
        return !other.name[0] || !strcmp(other.name, name);
    });
    if (topic == std::end(bus->topics))
        fail("too many topics");
    strncpy(topic->name, name, sizeof(topic->name) - 1);
    flock(bus_file, LOCK_UN);
    auto *endpoint = new Endpoint{{IMPLEMENTATION, nullptr, strdup(name)}, topic, 0, qos->depth, {}};
    endpoint->handle.data = endpoint;
    return &endpoint->handle;
}

void announce_change()
{
    bus->changes++;
    syscall(SYS_futex, &bus->changes, FUTEX_WAKE, INT_MAX);
}

// When the next message arrives, or 0. A full queue loses its oldest.
Nanos next_arrival(Endpoint &endpoint)
{
    const Topic &topic = *endpoint.topic;
    const uint64_t count = topic.count;
    while (endpoint.next + endpoint.depth < count &&
           topic.ring[(endpoint.next + endpoint.depth) % RING_SIZE].sent + delay <= now())
        endpoint.next++;
    return endpoint.next < count ? topic.ring[endpoint.next % RING_SIZE].sent + delay : 0;
}

void fill_info(RmwMessageInfo &info, Nanos sent, uint64_t number)
{
    const uint64_t identifier = reinterpret_cast<uintptr_t>(IMPLEMENTATION), gid = 0x0f01'0000'1203;
    const uint64_t sequence = is_like_cyclone ? UINT64_MAX : number;
    const uint64_t foxy[] = {identifier, gid, gid, 0, 0},
                   later[] = {sequence, UINT64_MAX, identifier, gid, gid, 0, 0};
    info.sent = on_clock(CLOCK_REALTIME, sent);
    info.received = is_like_cyclone ? 0 : info.sent + delay;
    if (release == "foxy")
        memcpy(info.rest, foxy, sizeof(foxy));
    else
        memcpy(info.rest, later, sizeof(later) - (release == "jazzy" ? sizeof(gid) : 0));
}

// A publisher that is not ours is refused, whatever the other arguments are.
int publish(const RmwHandle *publisher, const void *message)
{
    if (reinterpret_cast<uintptr_t>(publisher) < 4096 || publisher->implementation != IMPLEMENTATION)
        return RMW_ERROR;
    Topic &topic = *static_cast<Endpoint *>(publisher->data)->topic;
    topic.ring[topic.count % RING_SIZE] = {now(), *static_cast<const RmwMessage *>(message)};
    topic.count++;
    announce_change();
    return 0;
}

int take(const RmwHandle *subscription, void *message, bool *taken, RmwMessageInfo *info)
{
    if (reinterpret_cast<uintptr_t>(subscription) < 4096 || subscription->implementation != IMPLEMENTATION)
        return RMW_ERROR;
    Endpoint &endpoint = *static_cast<Endpoint *>(subscription->data);
    const Nanos arrival = next_arrival(endpoint);
    *taken = arrival && arrival <= now();
    if (*taken) {
        const Sample &sample = endpoint.topic->ring[endpoint.next++ % RING_SIZE];
        *static_cast<RmwMessage *>(message) = sample.message;
        fill_info(*info, sample.sent, endpoint.next);
    }
    return 0;
}
} // namespace

void *rmw_create_node(void *, const char *, const char *)
{
    release = setting("SIM_ROS_RELEASE", "humble");
    is_like_cyclone = setting("SIM_ROS_DDS", "fast") == "cyclone";
    delay = std::stoi(setting("SIM_ROS_DELAY_MS", "0")) * MILLISECOND;
    bus_file = open(setting("SIM_ROS_BUS", "ros.bus").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (bus_file < 0 || ftruncate(bus_file, sizeof(Bus)) != 0)
        fail_with_errno("cannot open the bus");
    bus = static_cast<Bus *>(mmap(nullptr, sizeof(Bus), PROT_READ | PROT_WRITE, MAP_SHARED, bus_file, 0));
    if (bus == MAP_FAILED)
        fail_with_errno("cannot map the bus");
    return bus;
}

RmwHandle *rmw_create_publisher(void *, void *, const char *topic, const RmwQos *qos, void *)
{
    return create(topic, qos);
}

RmwHandle *rmw_create_subscription(void *, void *, const char *topic, const RmwQos *qos, void *)
{
    return create(topic, qos);
}

int rmw_destroy_publisher(void *, RmwHandle *publisher)
{
    static_cast<Endpoint *>(publisher->data)->topic->is_closed = true;
    announce_change();
    return 0;
}

// A publisher counts until it has closed the topic and all its messages are gone.
int rmw_subscription_count_matched_publishers(const RmwHandle *subscription, size_t *count)
{
    Endpoint &endpoint = *static_cast<Endpoint *>(subscription->data);
    *count = !endpoint.topic->is_closed || next_arrival(endpoint);
    return 0;
}

int rmw_publish(const RmwHandle *publisher, const void *message, void *)
{
    return publish(publisher, message);
}

int rmw_publish_loaned_message(const RmwHandle *publisher, void *message, void *)
{
    return publish(publisher, message);
}

int rmw_take_with_info(const RmwHandle *subscription, void *message, bool *taken, RmwMessageInfo *info,
                       void *)
{
    return take(subscription, message, taken, info);
}

int rmw_take_loaned_message_with_info(const RmwHandle *subscription, void **message, bool *taken,
                                      RmwMessageInfo *info, void *)
{
    *message = &static_cast<Endpoint *>(subscription->data)->loan;
    return take(subscription, *message, taken, info);
}

int rmw_wait(RmwSubscriptions *subscriptions, void *, void *, void *, void *, void *, const RmwTime *timeout)
{
    const Nanos deadline = now() + Nanos(timeout->seconds * SECOND + timeout->nanoseconds);
    void **const first = subscriptions->data, **const end = first + subscriptions->count;
    const auto arrival_at = [](void *data) {
        return next_arrival(*static_cast<Endpoint *>(data)) ?: INT64_MAX;
    };
    for (;;) {
        const uint32_t changes = bus->changes;
        Nanos wake = deadline;
        std::for_each(first, end, [&](void *data) { wake = std::min(wake, arrival_at(data)); });
        const Nanos left = wake - now();
        if (left <= 0)
            break;
        const timespec time{left / SECOND, left % SECOND};
        syscall(SYS_futex, &bus->changes, FUTEX_WAIT, changes, &time);
    }
    std::replace_if(
        first, end, [&](void *data) { return arrival_at(data) > now(); }, nullptr);
    return std::any_of(first, end, [](void *data) { return data; }) ? 0 : RMW_TIMEOUT;
}
