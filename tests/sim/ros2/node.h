// What rclcpp is to a node: publishers, subscriptions, timers and a single-threaded executor.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "../board/clock.h"
#include "../board/threads.h"
#include "rmw.h"

namespace sim::ros2
{
// A loaned message is like the vendor's HbmMsg1080P, which has an index before its stamp.
enum class Layout {
    Header,
    Loaned
};

RmwMessage stamped(Layout layout, Nanos stamp);
Nanos stamp_of(Layout layout, const RmwMessage &message);

class Node
{
public:
    // Every option is --NAME VALUE; see the README.
    Node(const char *name, int argc, char **argv);
    std::string option(const std::string &name, const char *otherwise) const;
    Nanos time_option(const std::string &name, const char *otherwise) const;
    int number_option(const std::string &name, const char *otherwise) const;

    RmwHandle *advertise(const std::string &topic);
    void publish(const RmwHandle *publisher, Layout layout, RmwMessage message) const;
    void subscribe(const std::string &topic, Layout layout, std::function<void(const RmwMessage &)> callback);
    void add_timer(Nanos period, std::function<void()> callback);

    // Says "ready", and with --wait waits for SIGUSR1.
    void start() const;
    // Until `is_done`, or else until every topic that it subscribes to has ended.
    void spin(const std::function<bool()> &is_done = nullptr);
    [[noreturn]] void finish();

    // Adds a line to the truth.
    void note(const char *event, const char *topic, Nanos stamp, Nanos time) const;

private:
    struct Subscription {
        RmwHandle *handle;
        Layout layout;
        std::function<void(const RmwMessage &)> callback;
    };
    struct Timer {
        Nanos period, due;
        std::function<void()> callback;
    };

    void run(const void *callback, bool is_intra_process, const std::function<void()> &body) const;
    void take(const Subscription &subscription) const;
    bool has_publishers() const;

    std::map<std::string, std::string> options_;
    std::vector<RmwHandle *> publishers_;
    std::deque<Subscription> subscriptions_;
    std::deque<Timer> timers_;
    bool is_like_rclpy_;
    int truth_ = -1;
};
} // namespace sim::ros2
