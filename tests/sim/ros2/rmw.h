// The part of ROS 2's middleware interface that a tracer meets, with its real names, arguments and offsets.
#pragma once

#include <cstddef>
#include <cstdint>

// A publisher's and a subscription's start alike.
struct RmwHandle {
    const char *implementation;
    void *data;
    const char *topic;
};

struct RmwSubscriptions {
    size_t count;
    void **data; // the wait sets those that are not ready to null
};

struct RmwTime {
    uint64_t seconds, nanoseconds;
};

struct RmwQos {
    int history;
    size_t depth;
};

// What follows the times differs between releases; see fill_info() in dds.cpp.
struct RmwMessageInfo {
    int64_t sent, received;
    unsigned char rest[56];
};

// The simulator has no type support: every message has this size.
struct RmwMessage {
    uint32_t words[16];
};

// F(result, name, parameters, arguments)
#define RMW_FUNCTIONS(F)                                                                                     \
    F(void *, rmw_create_node, (void *context, const char *name, const char *space), (context, name, space)) \
    F(RmwHandle *, rmw_create_publisher,                                                                     \
      (void *node, void *type, const char *topic, const RmwQos *qos, void *options),                         \
      (node, type, topic, qos, options))                                                                     \
    F(RmwHandle *, rmw_create_subscription,                                                                  \
      (void *node, void *type, const char *topic, const RmwQos *qos, void *options),                         \
      (node, type, topic, qos, options))                                                                     \
    F(int, rmw_destroy_publisher, (void *node, RmwHandle *publisher), (node, publisher))                     \
    F(int, rmw_subscription_count_matched_publishers, (const RmwHandle *subscription, size_t *count),        \
      (subscription, count))                                                                                 \
    F(int, rmw_publish, (const RmwHandle *publisher, const void *message, void *allocation),                 \
      (publisher, message, allocation))                                                                      \
    F(int, rmw_publish_loaned_message, (const RmwHandle *publisher, void *message, void *allocation),        \
      (publisher, message, allocation))                                                                      \
    F(int, rmw_take_with_info,                                                                               \
      (const RmwHandle *subscription, void *message, bool *taken, RmwMessageInfo *info, void *allocation),   \
      (subscription, message, taken, info, allocation))                                                      \
    F(int, rmw_take_loaned_message_with_info,                                                                \
      (const RmwHandle *subscription, void **message, bool *taken, RmwMessageInfo *info, void *allocation),  \
      (subscription, message, taken, info, allocation))                                                      \
    F(int, rmw_wait,                                                                                         \
      (RmwSubscriptions * subscriptions, void *guards, void *services, void *clients, void *events,          \
       void *set, const RmwTime *timeout),                                                                   \
      (subscriptions, guards, services, clients, events, set, timeout))

#define DECLARE(result, name, parameters, arguments) extern "C" result name parameters;
RMW_FUNCTIONS(DECLARE)
#undef DECLARE

extern "C" void ros_trace_callback_start(const void *callback, bool is_intra_process);
extern "C" void ros_trace_callback_end(const void *callback);
