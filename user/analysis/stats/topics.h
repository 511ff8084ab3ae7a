/* The statistics of ROS 2's topics and callbacks. */
#pragma once

#include "analysis/stats/frames.h"
#include "lib/base/table.h"
#include "model/stage.h"

/* Further topics are counted as OTHER_NAME. */
#define TOPIC_STATS_LIMIT 256
/* A message that waits this long for its executor is held up. */
#define HELD_UP_NS (10 * NS_PER_MS)

/* One process's share of a topic. */
struct subscriber {
    uint32_t pid;
    uint64_t taken, paired, missed;
    struct histogram transit; /* from the publish to the arrival */
    ARRAY(struct blocker {
        const char *name;
        uint64_t missed;
        struct histogram wait; /* of the messages that it held up */
    })
    blockers;
};

struct topic {
    const char *name;
    uint64_t published, taken;
    uint64_t paired; /* takes whose publish was seen */
    uint64_t missed; /* messages that a subscription never took */
    struct pace publishes, takes;
    uint64_t last_sent; /* of the latest message in `takes` */
    uint32_t publisher; /* the latest process */
    struct histogram transport, queued, callback;
    ARRAY(struct subscriber) subscribers;
};

struct callback_stats {
    uint32_t pid;
    const char *name;
    bool is_guess;
    struct histogram time;
};

/* All zeros is an empty set. */
struct topics {
    /* If set, the histograms have these buckets, there are 64 topics at most, and nothing is kept by process.
     */
    const struct bucket_bound *bounds;
    ARRAY(struct topic *) list;
    ARRAY(struct callback_stats *) callbacks;
    struct table by_name, callbacks_by_name;
    uint64_t intra_process_callbacks;
};

static inline bool is_ros_item(const struct item *item)
{
    return item->kind == ITEM_SPAN && item->annotation->category == CATEGORY_ROS;
}

/* Takes any item. */
void topics_take(struct topics *topics, const struct item *item);
/* Puts the busiest first. */
void topics_sort(struct topics *topics);
void topics_free(struct topics *topics);

/* These two return NULL if there is none. */
const struct topic *topics_find(const struct topics *topics, const char *name);
const struct callback_stats *topics_find_callback(const struct topics *topics, uint32_t pid,
                                                  const char *name);
/* Messages a second, from the first to the last. If no publish was seen, those of its first subscriber. */
double topic_rate(const struct topic *topic);
