#include "node.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <unistd.h>

#include "../app/control.h"
#include "../app/parse.h"

namespace sim::ros2
{
RmwMessage stamped(Layout layout, Nanos stamp)
{
    RmwMessage message{{7}};
    uint32_t *words = message.words + (layout == Layout::Loaned);
    words[0] = stamp / SECOND;
    words[1] = stamp % SECOND;
    words[2] = 1080;
    return message;
}

Nanos stamp_of(Layout layout, const RmwMessage &message)
{
    const uint32_t *words = message.words + (layout == Layout::Loaned);
    return words[0] * SECOND + words[1];
}

Node::Node(const char *name, int argc, char **argv)
{
    for (int i = 1; i + 1 < argc && strcmp(argv[i], "--ros-args") != 0; i += 2)
        options_[argv[i]] = argv[i + 1];
    is_like_rclpy_ = option("--client", "rclcpp") == "rclpy";
    if (options_.count("--truth"))
        truth_ = open(options_["--truth"].c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    control_init();
    rmw_create_node(nullptr, name, "/");
    if (options_.count("--timer"))
        add_timer(time_option("--timer", ""),
                  [work = time_option("--timer-work", "0ms")] { sleep_for(work); });
}

std::string Node::option(const std::string &name, const char *otherwise) const
{
    return options_.count(name) ? options_.at(name) : otherwise;
}

Nanos Node::time_option(const std::string &name, const char *otherwise) const
{
    return parse_time(option(name, otherwise));
}

int Node::number_option(const std::string &name, const char *otherwise) const
{
    return parse_integer(option(name, otherwise), 0);
}

void Node::note(const char *event, const char *topic, Nanos stamp, Nanos time) const
{
    if (truth_ >= 0)
        dprintf(truth_, "{\"event\":\"%s\",\"topic\":\"%s\",\"stamp\":\"%" PRId64 "\",\"us\":%" PRId64 "}\n",
                event, topic, stamp, time / MICROSECOND);
}

RmwHandle *Node::advertise(const std::string &topic)
{
    const RmwQos qos{1, 10};
    return publishers_.emplace_back(rmw_create_publisher(nullptr, nullptr, topic.c_str(), &qos, nullptr));
}

void Node::publish(const RmwHandle *publisher, Layout layout, RmwMessage message) const
{
    if (layout == Layout::Loaned ? rmw_publish_loaned_message(publisher, &message, nullptr)
                                 : rmw_publish(publisher, &message, nullptr))
        fail("cannot publish");
    note("publish", publisher->topic, stamp_of(layout, message), now());
}

void Node::subscribe(const std::string &topic, Layout layout,
                     std::function<void(const RmwMessage &)> callback)
{
    const RmwQos qos{1, size_t(number_option("--depth", "100"))};
    subscriptions_.push_back({rmw_create_subscription(nullptr, nullptr, topic.c_str(), &qos, nullptr), layout,
                              std::move(callback)});
}

void Node::add_timer(Nanos period, std::function<void()> callback)
{
    timers_.push_back({period, 0, std::move(callback)});
}

void Node::start() const
{
    announce("ready");
    if (number_option("--wait", "0"))
        wait_for_start_signal();
}

void Node::run(const void *callback, bool is_intra_process, const std::function<void()> &body) const
{
    if (!is_like_rclpy_)
        ros_trace_callback_start(callback, is_intra_process);
    body();
    if (!is_like_rclpy_)
        ros_trace_callback_end(callback);
}

void Node::take(const Subscription &subscription) const
{
    RmwMessage own{};
    RmwMessageInfo info{};
    void *message = &own;
    bool taken = false;
    if (subscription.layout == Layout::Loaned)
        rmw_take_loaned_message_with_info(subscription.handle, &message, &taken, &info, nullptr);
    else
        rmw_take_with_info(subscription.handle, message, &taken, &info, nullptr);
    if (!taken)
        return;
    const RmwMessage &content = *static_cast<RmwMessage *>(message);
    note("take", subscription.handle->topic, stamp_of(subscription.layout, content), now());
    run(&subscription, false, [&] { subscription.callback(content); });
}

bool Node::has_publishers() const
{
    return std::any_of(subscriptions_.begin(), subscriptions_.end(), [](const Subscription &subscription) {
        size_t count = 0;
        rmw_subscription_count_matched_publishers(subscription.handle, &count);
        return count > 0;
    });
}

void Node::spin(const std::function<bool()> &is_done)
{
    const bool is_intra_process = number_option("--intra-process", "0");
    for (Timer &timer : timers_)
        timer.due = now() + timer.period;
    while (!is_stopping() && (is_done ? !is_done() : has_publishers())) {
        std::vector<void *> ready(subscriptions_.size());
        std::transform(subscriptions_.begin(), subscriptions_.end(), ready.begin(),
                       [](const Subscription &subscription) { return subscription.handle->data; });
        Nanos wait = 100 * MILLISECOND;
        for (const Timer &timer : timers_)
            wait = std::clamp<Nanos>(timer.due - now(), 0, wait);
        RmwSubscriptions set{ready.size(), ready.data()};
        const RmwTime timeout{0, uint64_t(wait)};
        const bool has_timed_out = rmw_wait(&set, nullptr, nullptr, nullptr, nullptr, nullptr, &timeout);
        for (Timer &timer : timers_) {
            if (timer.due > now())
                continue;
            timer.due += timer.period;
            run(&timer, is_intra_process, timer.callback);
        }
        // A real wait also wakes for messages that turn out not to be there.
        for (size_t i = 0; i < ready.size(); i++) {
            if (ready[i] || has_timed_out)
                take(subscriptions_[i]);
        }
    }
}

void Node::finish()
{
    for (RmwHandle *publisher : publishers_)
        rmw_destroy_publisher(nullptr, publisher);
    sleep_for(time_option("--linger", "100ms"));
    _exit(0); // the runtime's threads still run
}
} // namespace sim::ros2
