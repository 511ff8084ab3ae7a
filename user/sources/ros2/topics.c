#include "sources/ros2/topics.h"

#include <stdlib.h>
#include <string.h>

#include "agent_rows.h"
#include "model/stage.h"

#define TOPIC_LIMIT 1024
/* A topic keeps this many publishes. A fast one keeps more, so that a late take still finds its own. */
#define USUAL_PUBLICATIONS 256
#define PUBLICATION_LIMIT 4096
#define EXTRA_PUBLICATION_LIMIT 32768 /* of all topics */
#define SEQUENCE_LIMIT 16384
/* A larger step is no sequence number. */
#define LARGEST_STEP 100000
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_/"

/* Whether a subscription's latest take had a publish. `sequences` keeps it under a key of its own. */
#define LAST_TAKE_KEY UINT64_MAX
enum {
    PAIRED = 1,
    UNPAIRED
};

static struct ros_topic *topic_named(struct ros_topics *topics, const char *name)
{
    uint64_t hash = function_key(name, 0);
    struct ros_topic *topic = table_get(&topics->by_name, strlen(name), hash);

    if (topic)
        return topic;
    if (table_count(&topics->by_name) >= TOPIC_LIMIT && strcmp(name, UNKNOWN_TOPIC) != 0)
        return topic_named(topics, UNKNOWN_TOPIC);
    table_put(&topics->by_name, strlen(name), hash, topic = allocate(sizeof(*topic)));
    topic->name = copy_text(name);
    topic->publish_name = format_text("publish %s", name);
    topic->take_name = format_text("take %s", name);
    topic->callback_name = format_text("callback %s", name);
    topic->has_stamps = !is_side_topic(name);
    return topic;
}

struct ros_topic *ros_topic_of(struct ros_topics *topics, const struct event *event)
{
    char name[EVENT_DATA_LIMIT] = "";

    memcpy(name, event->data, MIN(event->data_size, sizeof(name) - 1));
    return topic_named(
        topics, name[0] == '/' || (name[0] && !name[strspn(name, NAME_CHARACTERS)]) ? name : UNKNOWN_TOPIC);
}

static void free_topic(void *value)
{
    struct ros_topic *topic = value;

    free(topic->name);
    free(topic->publish_name);
    free(topic->take_name);
    free(topic->callback_name);
    free(topic->publications.items);
    free(topic);
}

void ros_topics_forget_numbers(struct ros_topics *topics)
{
    table_clear(&topics->sequences, NULL);
}

void ros_topics_free(struct ros_topics *topics)
{
    table_clear(&topics->by_name, free_topic);
    ros_topics_forget_numbers(topics);
}

/* Returns the number before, or 0. */
static uint64_t swap_number(struct ros_topics *topics, uint64_t group, uint64_t key, uint64_t number)
{
    if (table_count(&topics->sequences) >= SEQUENCE_LIMIT)
        ros_topics_forget_numbers(topics);
    return (uintptr_t)table_put(&topics->sequences, group, key, (void *)(uintptr_t)number);
}

/* Handles of two processes are often at the same address. */
static uint64_t handle_key(uint32_t pid, uint64_t handle)
{
    return handle ^ (uint64_t)pid << 42;
}

/* A ring grows only until it first wraps. */
static void grow_ring(struct ros_topics *topics, struct ros_topic *topic, uint64_t now)
{
    size_t count = topic->publications.count;

    if (count < topic->publication_count || count == PUBLICATION_LIMIT)
        return;
    if (count >= USUAL_PUBLICATIONS) {
        if (topics->extra_publications == EXTRA_PUBLICATION_LIMIT ||
            elapsed(topic->publications.items[0].begin, now) > NS_PER_S)
            return;
        topics->extra_publications++;
    }
    (void)array_append(&topic->publications);
}

void ros_topic_begin_publish(struct ros_topics *topics, struct ros_topic *topic,
                             struct publication publication)
{
    uint64_t key = handle_key(publication.pid, publication.publisher);

    publication.number = (uintptr_t)table_get(&topics->sequences, 0, key) + 1;
    swap_number(topics, 0, key, publication.number);
    grow_ring(topics, topic, publication.begin);
    topic->publications.items[topic->publication_count++ % topic->publications.count] = publication;
}

static struct publication *publication_at(const struct ros_topic *topic, size_t age)
{
    return age < topic->publications.count
               ? &topic->publications.items[(topic->publication_count - 1 - age) % topic->publications.count]
               : NULL;
}

void ros_topic_end_publish(struct ros_topic *topic, uint32_t tid, uint64_t now)
{
    struct publication *publication;

    for (size_t age = 0; (publication = publication_at(topic, age)); age++) {
        if (publication->tid == tid) {
            publication->end = now;
            return;
        }
    }
}

const struct publication *ros_topic_find_publish(const struct ros_topic *topic, uint64_t sent, uint64_t stamp)
{
    const struct publication *publication, *nearest = NULL;
    uint64_t least_ns = SOURCE_TIME_SLACK_NS;

    for (size_t age = 0; least_ns && (publication = publication_at(topic, age)); age++) {
        uint64_t outside_ns =
            elapsed(sent, publication->begin) + (publication->end ? elapsed(publication->end, sent) : 0);

        if (!sent && stamp && publication->stamp == stamp)
            return publication;
        if (outside_ns < least_ns && (!stamp || !publication->stamp || stamp == publication->stamp)) {
            nearest = publication;
            least_ns = outside_ns;
        }
    }
    return nearest;
}

static uint64_t step_to(struct ros_topics *topics, uint64_t subscription, uint64_t publisher, uint64_t number)
{
    uint64_t before = swap_number(topics, subscription, publisher, number);

    return before && number - before < LARGEST_STEP ? number - before : 0;
}

uint64_t ros_topics_count_missed(struct ros_topics *topics, uint32_t pid, uint64_t subscription,
                                 const struct message_info *info, const struct publication *publication)
{
    uint64_t key = handle_key(pid, subscription), number = info->sequence;
    uint64_t publisher = info->publisher[0] * 31 + info->publisher[1];
    uint64_t step = number && number <= UINT32_MAX ? step_to(topics, key, publisher, number) : 0;
    /* Foxy and Cyclone DDS have no sequence numbers, so we also number the publishes that we see. */
    bool follows_unpaired =
        swap_number(topics, key, LAST_TAKE_KEY, publication ? PAIRED : UNPAIRED) == UNPAIRED;
    uint64_t own_step =
        publication
            ? step_to(topics, key, handle_key(publication->pid, publication->publisher), publication->number)
            : 0;

    return elapsed(1, own_step && !follows_unpaired ? own_step : step);
}
