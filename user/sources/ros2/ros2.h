/* ROS 2: messages at the rmw layer, and rclcpp's callbacks. See include/event.h for the events. */
#pragma once

#include "model/source.h"

enum ros2_event_type {
    EVENT_PUBLISH = 80,        /* publisher, the message's first two words; the topic -> */
    EVENT_TAKE = 81,           /* subscription; the topic -> `taken` in the low byte; rmw_message_info_t */
    EVENT_TAKEN_MESSAGE = 82,  /* only a return, of the same call: -> the message's first two words */
    EVENT_WAIT = 83,           /* -> */
    EVENT_TAKE_REQUEST = 84,   /* the service's name */
    EVENT_CREATE_NODE = 85,    /* the node's name */
    EVENT_CALLBACK_START = 86, /* callback, is for a message from the same process (low byte) */
    EVENT_CALLBACK_END = 87,   /* callback */

    NOTE_ROS_CLOCKS = 157, /* how far the wall clock and CLOCK_MONOTONIC_RAW are ahead of ours */
    NOTE_ROS_NODE = 158,   /* the node's name on the command line */
};

/* The start of rmw_message_info_t. The times are of the wall clock, in ns. */
struct message_info {
    uint64_t sent, received;
    uint64_t sequence; /* Foxy has a constant pointer here */
    uint64_t unused[2];
    uint64_t publisher[2]; /* the start of its id, since Humble */
};

extern const struct probe_set ros2_probes;
extern const struct source ros2_source;
