#include "analysis/stats/topics.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "analysis/stats/models.h"
#include "lib/base/names.h"
#include "lib/base/text.h"

#define FIXED_TOPIC_LIMIT 64
#define FIXED_NAME_LIMIT 100
#define SUBSCRIBER_LIMIT 16
#define BLOCKER_LIMIT 8
#define CALLBACK_LIMIT 512
/* The source time of one message varies by this much, as our offset to the wall clock is renewed. */
#define SAME_MESSAGE_NS (5 * NS_PER_US)

static uint64_t key_of(const char *name)
{
    size_t length = strlen(name);

    return (uint64_t)length << 32 | crc32(0, (const Bytef *)name, length);
}

const struct topic *topics_find(const struct topics *topics, const char *name)
{
    return table_get(&topics->by_name, 0, key_of(name));
}

const struct callback_stats *topics_find_callback(const struct topics *topics, uint32_t pid, const char *name)
{
    return table_get(&topics->callbacks_by_name, pid, key_of(name));
}

static struct topic *topic_named(struct topics *topics, const char *name)
{
    struct topic *topic = table_get(&topics->by_name, 0, key_of(name));

    if (topic)
        return topic;
    if (topics->list.count >= (topics->bounds ? FIXED_TOPIC_LIMIT : TOPIC_STATS_LIMIT) &&
        strcmp(name, OTHER_NAME) != 0)
        return topic_named(topics, OTHER_NAME);
    topic = *array_append(&topics->list) = allocate(sizeof(*topic));
    topic->name = name_from(name);
    table_put(&topics->by_name, 0, key_of(name), topic);
    return topic;
}

static void add_time(const struct topics *topics, struct histogram *histogram, uint64_t ns)
{
    if (topics->bounds)
        histogram_add_fixed(histogram, topics->bounds, ns);
    else
        histogram_add(histogram, ns);
}

static struct subscriber *subscriber_of(struct topic *topic, uint32_t pid)
{
    array_for_each(subscriber, &topic->subscribers) {
        if (subscriber->pid == pid)
            return subscriber;
    }
    if (topic->subscribers.count == SUBSCRIBER_LIMIT)
        return NULL;

    struct subscriber *subscriber = array_append(&topic->subscribers);
    *subscriber = (struct subscriber){.pid = pid};
    return subscriber;
}

static void count_blocker(struct subscriber *subscriber, const struct stage *take)
{
    struct blocker *found = NULL;

    array_for_each(blocker, &subscriber->blockers)
        found = strcmp(blocker->name, take->blocker) == 0 ? blocker : found;
    if (!found && subscriber->blockers.count == BLOCKER_LIMIT)
        return;
    if (!found)
        *(found = array_append(&subscriber->blockers)) = (struct blocker){.name = name_from(take->blocker)};
    found->missed += take->dropped;
    histogram_add(&found->wait, take->queued_ns);
}

/* Several components of one container may take the same message. */
static void count_for_rate(struct topic *topic, const struct stage *take)
{
    bool is_repeat = take->origin && take->origin < topic->last_sent + SAME_MESSAGE_NS &&
                     topic->last_sent < take->origin + SAME_MESSAGE_NS;

    if (!is_repeat)
        pace_add(&topic->takes, take->end);
    topic->last_sent = take->origin;
}

static void count_take(const struct topics *topics, struct topic *topic, const struct stage *take)
{
    struct subscriber *subscriber = topics->bounds ? NULL : subscriber_of(topic, take->track.pid);
    uint64_t transport_ns = elapsed(take->origin, take->end);

    topic->taken++;
    topic->paired += take->sender != 0;
    topic->missed += take->dropped;
    if (take->origin) {
        add_time(topics, &topic->transport, transport_ns);
        add_time(topics, &topic->queued, take->queued_ns);
    }
    if (!subscriber)
        return;
    if (subscriber == topic->subscribers.items)
        count_for_rate(topic, take);
    subscriber->taken++;
    subscriber->paired += take->sender != 0;
    subscriber->missed += take->dropped;
    if (take->origin)
        histogram_add(&subscriber->transit, elapsed(take->queued_ns, transport_ns));
    if (take->blocker && (take->queued_ns >= HELD_UP_NS || take->dropped))
        count_blocker(subscriber, take);
}

static void count_callback(struct topics *topics, const struct stage *stage)
{
    struct callback_stats *callback =
        table_get(&topics->callbacks_by_name, stage->track.pid, key_of(stage->name));

    topics->intra_process_callbacks += strcmp(stage->name, INTRA_PROCESS_CALLBACK) == 0;
    if (!callback && topics->callbacks.count == CALLBACK_LIMIT)
        return;
    if (!callback) {
        callback = *array_append(&topics->callbacks) = allocate(sizeof(*callback));
        callback->pid = stage->track.pid;
        callback->name = name_from(stage->name);
        table_put(&topics->callbacks_by_name, callback->pid, key_of(stage->name), callback);
    }
    callback->is_guess |= stage->is_guess;
    histogram_add(&callback->time, stage->end - stage->begin);
}

static bool is_plain_label(const char *name)
{
    return strlen(name) < FIXED_NAME_LIMIT && !name[strspn(name, SHELL_PLAIN_CHARACTERS)];
}

void topics_take(struct topics *topics, const struct item *item)
{
    struct stage stage;

    for (size_t i = 0; item->kind == ITEM_START && i < topics->list.count; i++)
        topics->list.items[i]->publishes.span = topics->list.items[i]->takes.span = (struct span){0};
    if (!is_ros_item(item) || !stage_read(&stage, item) || stage.error)
        return;

    /* Two names that a label would cut or escape might give the same label. */
    if (topics->bounds && stage.stream && !is_plain_label(stage.stream))
        stage.stream = OTHER_NAME;

    struct topic *topic = stage.stream ? topic_named(topics, stage.stream) : NULL;
    if (stage.role == STAGE_CALLBACK && !topics->bounds)
        count_callback(topics, &stage);
    if (topic && stage.role == STAGE_CALLBACK) {
        add_time(topics, &topic->callback, stage.end - stage.begin);
    } else if (topic && stage.role == STAGE_TAKE) {
        count_take(topics, topic, &stage);
    } else if (topic && stage.role == STAGE_PUBLISH) {
        topic->published++;
        topic->publisher = stage.track.pid;
        pace_add(&topic->publishes, stage.begin);
    }
}

double topic_rate(const struct topic *topic)
{
    return pace_rate(topic->published ? &topic->publishes : &topic->takes);
}

static double time_of(const struct topic *topic)
{
    return topic->transport.sum + topic->callback.sum;
}

static int compare_topics(const void *left, const void *right)
{
    const struct topic *a = *(struct topic *const *)left, *b = *(struct topic *const *)right;

    return time_of(a) != time_of(b) ? (time_of(a) < time_of(b) ? 1 : -1) : strcmp(a->name, b->name);
}

void topics_sort(struct topics *topics)
{
    if (topics->list.count > 1)
        qsort(topics->list.items, topics->list.count, sizeof(struct topic *), compare_topics);
}

static void free_topic(void *value)
{
    struct topic *topic = value;

    array_for_each(subscriber, &topic->subscribers) {
        array_for_each(blocker, &subscriber->blockers)
            histogram_free(&blocker->wait);
        free(subscriber->blockers.items);
        histogram_free(&subscriber->transit);
    }
    free(topic->subscribers.items);
    histogram_free(&topic->transport);
    histogram_free(&topic->queued);
    histogram_free(&topic->callback);
    free(topic);
}

void topics_free(struct topics *topics)
{
    array_for_each(callback, &topics->callbacks)
        histogram_free(&(*callback)->time);
    table_clear(&topics->callbacks_by_name, free);
    table_clear(&topics->by_name, free_topic);
    free(topics->callbacks.items);
    free(topics->list.items);
}
