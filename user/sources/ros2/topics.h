/* The topics of all traced processes. Pairs each take with its publish, and counts what a subscription
 * missed. */
#pragma once

#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "sources/ros2/ros2.h"
#include "sources/ros2/stamps.h"

struct publication {
    uint64_t publisher; /* its handle */
    uint64_t number;    /* among that publisher's */
    uint64_t begin, end, stamp;
    uint32_t pid, tid;
};

struct ros_topic {
    char *name, *publish_name, *take_name, *callback_name;
    bool has_stamps; /* false if they would never be a frame's */
    struct stamp_history stamps;
    ARRAY(struct publication) publications; /* a ring */
    uint64_t publication_count;
};

struct ros_topics {
    struct table by_name;
    struct table sequences; /* the latest number of each publisher, and of each one for each subscription */
    struct ros_clocks clocks;
    size_t extra_publications; /* that the rings of fast topics hold */
};

/* By the event's text. The result lasts until ros_topics_free(). */
struct ros_topic *ros_topic_of(struct ros_topics *topics, const struct event *event);
void ros_topics_free(struct ros_topics *topics);

/* The take can end first, so a publish is noted when it begins. */
void ros_topic_begin_publish(struct ros_topics *topics, struct ros_topic *topic,
                             struct publication publication);
void ros_topic_end_publish(struct ros_topic *topic, uint32_t tid, uint64_t now);
/* The publish that `sent` lies in, or, if that is 0, the latest with the stamp. NULL if none was seen. */
const struct publication *ros_topic_find_publish(const struct ros_topic *topic, uint64_t sent,
                                                 uint64_t stamp);

/* How many messages the subscription missed before this one. */
uint64_t ros_topics_count_missed(struct ros_topics *topics, uint32_t pid, uint64_t subscription,
                                 const struct message_info *info, const struct publication *publication);
/* After a gap in the events, a gap in the numbers tells nothing. */
void ros_topics_forget_numbers(struct ros_topics *topics);
