/* Turns publishes, takes and callbacks into stages. */
#include "sources/ros2/ros2.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/names.h"
#include "lib/base/units.h"
#include "lib/system/ros.h"
#include "model/decoder/state.h"
#include "sources/camera/lookups.h"
#include "sources/ros2/executor.h"
#include "sources/ros2/topics.h"

#define TIMER_LIMIT 64
#define CALLBACK_DEPTH 4
/* A message that seems older was kept for late subscribers, or comes from a machine with another clock. */
#define LONGEST_TRANSPORT_NS (60 * NS_PER_S)

struct ros_lookups {
    uint64_t clocks_sent_at;
    uint32_t named_pid;
};

struct ros_process {
    const char *node;
    bool has_callbacks; /* rclpy reports none */
    uint32_t gaps;
    struct table timers; /* their names, by callback */
    struct past_callbacks *callbacks;
};

struct open_callback {
    uint64_t address, begin;
    const char *name, *topic;
};

/* What a thread has done since the last gap in its process's events. */
struct executor_thread {
    uint32_t gaps;
    uint64_t watched_since;
    bool has_waited;
    bool sees_takes; /* so a callback that follows none is a timer's */
    uint64_t idle_since;
    struct idle_spans idle;

    struct ros_topic *topic; /* of the publish or take that it is in */
    struct stage stage;
    uint64_t subscription, words[2];
    struct message_info info;
    bool has_words, has_info, has_taken;

    struct open_callback next; /* that a take has announced, if it has a name */
    struct open_callback open[CALLBACK_DEPTH];
    size_t depth;
};

static void look_up(const struct lookup *lookup)
{
    const struct event *event = lookup->event;
    struct ros_lookups *state = lookup->state;
    char node[ROS_NODE_NAME_SIZE];

    if (event->type < EVENT_PUBLISH || event->type > EVENT_CALLBACK_END || !lookup->chosen)
        return;
    if (state->named_pid != event->pid && ros_node_name(event->pid, node) == NODE_NAMED)
        stream_note(lookup->notes, node, .type = NOTE_ROS_NODE, .time = lookup->since, .pid = event->pid);
    state->named_pid = event->pid;
    send_clocks_if_due(lookup, NOTE_ROS_CLOCKS, &state->clocks_sent_at);
}

static void take_note(struct decoder *decoder, const struct event *event)
{
    struct ros_topics *topics = state_of(decoder, &ros2_source);
    struct live_process *process = decoder_get_process(decoder, event->pid, false);

    if (event->type == NOTE_ROS_CLOCKS)
        topics->clocks = (struct ros_clocks){true, event->value[0], event->value[1]};
    else if (process && event_text(event))
        ((struct ros_process *)state_of(process, &ros2_source))->node = event_text(event);
}

static void send_callback(struct live_process *process, uint32_t tid, const struct open_callback *callback,
                          bool is_guess)
{
    struct ros_process *ros = state_of(process, &ros2_source);
    uint64_t now = process->decoder->now;

    past_callbacks_add(ros->callbacks, (struct past_callback){callback->name, {callback->begin, now}, tid});
    stage_send(process->decoder->sink, &(struct stage){STAGE_CALLBACK,
                                                       callback->name,
                                                       {process->pid, tid},
                                                       callback->begin,
                                                       now,
                                                       callback->topic,
                                                       .is_guess = is_guess});
}

/* Without callback events, a callback is taken to last from its take until the executor's next step. */
static void end_unreported_callback(struct live_process *process, struct executor_thread *executor,
                                    uint32_t tid)
{
    const struct ros_process *ros = state_of(process, &ros2_source);

    if (executor->next.name && executor->has_waited && !ros->has_callbacks)
        send_callback(process, tid, &executor->next, true);
    executor->next.name = NULL;
}

static void end_idle(struct executor_thread *executor, uint64_t now)
{
    if (executor->idle_since)
        idle_spans_add(&executor->idle, (struct span){executor->idle_since, now});
    executor->idle_since = 0;
}

static void read_stamp(struct ros_topics *topics, struct executor_thread *executor, const __u64 *values,
                       uint64_t now)
{
    struct header_stamp stamp = {0};

    if (executor->topic->has_stamps)
        stamp =
            stamp_find(&executor->topic->stamps, &topics->clocks, (uint64_t[]){values[0], values[1]}, now);
    executor->stage.has_key = stamp.ns;
    executor->stage.key = stamp.ns;
    executor->stage.origin = executor->stage.role == STAGE_PUBLISH ? stamp.time : 0;
}

static void begin_message(struct live_process *process, struct executor_thread *executor,
                          const struct event *event)
{
    struct ros_topics *topics = state_of(process->decoder, &ros2_source);
    struct ros_topic *topic = executor->topic = ros_topic_of(topics, event);
    uint64_t now = process->decoder->now;

    executor->stage = (struct stage){STAGE_TAKE, topic->take_name,     {event->pid, event->tid}, now,
                                     now,        .stream = topic->name};
    executor->subscription = event->value[0];
    executor->sees_takes = true;
    executor->has_words = executor->has_info = false;
    if (event->type != EVENT_PUBLISH)
        return;
    executor->stage.role = STAGE_PUBLISH;
    executor->stage.name = topic->publish_name;
    read_stamp(topics, executor, event->value + 1, now);
    ros_topic_begin_publish(topics, topic,
                            (struct publication){event->value[0], .begin = now, .stamp = executor->stage.key,
                                                 event->pid, event->tid});
}

static void end_publish(struct live_process *process, struct executor_thread *executor,
                        const struct event *event)
{
    executor->stage.end = process->decoder->now;
    executor->stage.error = (int32_t)event->value[0] ? "rmw error" : NULL;
    ros_topic_end_publish(executor->topic, event->tid, executor->stage.end);
    stage_send(process->decoder->sink, &executor->stage);
    executor->topic = NULL;
}

/* One of the message's wall-clock times on our clock; 0 if it is missing or cannot be true. */
static uint64_t info_time(const struct ros_clocks *clocks, uint64_t wall, uint64_t now)
{
    uint64_t time = wall - clocks->wall;

    return wall && clocks->are_known && now + SOURCE_TIME_SLACK_NS - time < LONGEST_TRANSPORT_NS
               ? MIN(time, now)
               : 0;
}

static void end_take(struct live_process *process, struct executor_thread *executor)
{
    struct ros_topics *topics = state_of(process->decoder, &ros2_source);
    const struct ros_process *ros = state_of(process, &ros2_source);
    struct stage *take = &executor->stage;
    uint64_t now = take->end = process->decoder->now;
    uint64_t sent = info_time(&topics->clocks, executor->info.sent, now);
    uint64_t received = info_time(&topics->clocks, executor->info.received, now);

    read_stamp(topics, executor, (__u64[]){executor->words[0], executor->words[1]}, now);

    const struct publication *publish = ros_topic_find_publish(executor->topic, sent, take->key);
    take->origin = publish ? clamp(sent, publish->begin, publish->end ?: now) : sent;
    take->sender = publish ? publish->pid : 0;
    take->dropped =
        ros_topics_count_missed(topics, process->pid, executor->subscription, &executor->info, publish);
    if (take->origin)
        executor_explain_take(take, received >= sent ? received : 0, executor->watched_since, &executor->idle,
                              ros->callbacks);
    stage_send(process->decoder->sink, take);
    /* A callback may take messages itself, and no other callback follows those. */
    if (!executor->depth)
        executor->next =
            (struct open_callback){0, now, executor->topic->callback_name, executor->topic->name};
}

/* The two events of a take's return come in either order. */
static void take_return(struct live_process *process, struct executor_thread *executor,
                        const struct event *event)
{
    if (event->type == (EVENT_TAKE | EVENT_RETURN)) {
        executor->info = (struct message_info){0};
        memcpy(&executor->info, event->data, MIN(event->data_size, sizeof(executor->info)));
        executor->has_taken = (int32_t)event->value[0] == 0 && (uint8_t)event->value[1];
        executor->has_info = true;
    } else {
        memcpy(executor->words, event->value + 1, sizeof(executor->words));
        executor->has_words = true;
    }
    if (!executor->has_info || !executor->has_words)
        return;
    if (executor->has_taken)
        end_take(process, executor);
    executor->topic = NULL;
}

/* Timers have no names, so they are numbered as they first run. */
static const char *timer_name(struct ros_process *ros, uint64_t callback)
{
    const char *name = table_get(&ros->timers, 0, callback);
    char text[32];

    if (name || table_count(&ros->timers) == TIMER_LIMIT)
        return name ?: "timer";
    snprintf(text, sizeof(text), "timer %zu", table_count(&ros->timers) + 1);
    table_put(&ros->timers, 0, callback, (void *)(name = name_from(text)));
    return name;
}

static void start_callback(struct live_process *process, struct executor_thread *executor,
                           const struct event *event)
{
    struct ros_process *ros = state_of(process, &ros2_source);
    struct open_callback callback = executor->next;
    uint64_t now = process->decoder->now;

    /* A take has no callback if its message has also come within the process. */
    if ((uint8_t)event->value[1])
        callback = (struct open_callback){.name = INTRA_PROCESS_CALLBACK};
    else if (!callback.name && !executor->sees_takes)
        callback = (struct open_callback){.name = "callback"};
    else if (!callback.name || table_get(&ros->timers, 0, event->value[0]))
        callback = (struct open_callback){.name = timer_name(ros, event->value[0])};
    callback.address = event->value[0];
    callback.begin = now;
    /* A callback that an exception left has no end. */
    for (size_t i = 0; i < executor->depth; i++)
        executor->depth = executor->open[i].address == callback.address ? i : executor->depth;
    executor->depth %= CALLBACK_DEPTH;
    executor->open[executor->depth++] = callback;
    executor->next.name = NULL;
    ros->has_callbacks = true;
}

static void end_callback(struct live_process *process, struct executor_thread *executor,
                         const struct event *event)
{
    for (size_t i = executor->depth; i-- > 0;) {
        if (executor->open[i].address == event->value[0]) {
            send_callback(process, event->tid, &executor->open[i], false);
            executor->depth = i;
        }
    }
    /* The threads of an executor that are not in rmw_wait() wait for their turn to call it. */
    executor->idle_since = process->decoder->now;
}

static void take_wait(struct live_process *process, struct executor_thread *executor, uint32_t tid)
{
    executor->has_waited = executor->sees_takes = true;
    end_unreported_callback(process, executor, tid);
    executor->idle_since = process->decoder->now;
}

static void take_request(struct live_process *process, struct executor_thread *executor,
                         const struct event *event)
{
    char name[sizeof("service ") + EVENT_DATA_LIMIT];

    end_unreported_callback(process, executor, event->tid);
    snprintf(name, sizeof(name), "service %.*s", MIN(event->data_size, 100), event->data);
    executor->next = (struct open_callback){.begin = process->decoder->now, name_from(name)};
}

/* The first node stands for the process. Nodes whose names start with _ are hidden in ROS too. */
static void name_process(struct live_process *process, struct ros_process *ros, const struct event *event)
{
    if (event->type == EVENT_CREATE_NODE && !ros->node && event->data_size && event->data[0] != '_')
        ros->node = event_text(event);
    if (ros->node && ros->node != process->name) {
        process->name = ros->node;
        sink_send(process->decoder->sink, ITEM_NAME, .naming = &(struct naming){process->pid, 0, ros->node});
    }
}

static void take_event(struct live_process *process, struct live_thread *thread, const struct event *event)
{
    struct ros_process *ros = state_of(process, &ros2_source);
    struct executor_thread *executor = state_of(thread, &ros2_source);
    uint64_t now = process->decoder->now;

    if (!process->chosen)
        return;
    if (!ros->callbacks)
        ros->callbacks = allocate(sizeof(*ros->callbacks));
    if (!executor->watched_since || executor->gaps != ros->gaps)
        *executor = (struct executor_thread){ros->gaps, .watched_since = now};
    name_process(process, ros, event);
    if (event->type != EVENT_WAIT)
        end_idle(executor, now);

    switch (event->type) {
    case EVENT_TAKE:
        end_unreported_callback(process, executor, event->tid);
        begin_message(process, executor, event);
        break;
    case EVENT_PUBLISH:
        begin_message(process, executor, event);
        break;
    case EVENT_PUBLISH | EVENT_RETURN:
        if (executor->topic && executor->stage.role == STAGE_PUBLISH)
            end_publish(process, executor, event);
        break;
    case EVENT_TAKE | EVENT_RETURN:
    case EVENT_TAKEN_MESSAGE | EVENT_RETURN:
        if (executor->topic && executor->stage.role == STAGE_TAKE)
            take_return(process, executor, event);
        break;
    case EVENT_WAIT:
        take_wait(process, executor, event->tid);
        break;
    case EVENT_TAKE_REQUEST:
        take_request(process, executor, event);
        break;
    case EVENT_CALLBACK_START:
        start_callback(process, executor, event);
        break;
    case EVENT_CALLBACK_END:
        end_callback(process, executor, event);
        break;
    default:
        break;
    }
}

static void note_gap(struct live_process *process)
{
    struct ros_process *ros = state_of(process, &ros2_source);

    ros->gaps++;
    if (ros->callbacks)
        ros_topics_forget_numbers(state_of(process->decoder, &ros2_source));
}

static uint32_t end_process(struct live_process *process, uint64_t time)
{
    struct ros_process *ros = state_of(process, &ros2_source);

    (void)time;
    table_clear(&ros->timers, NULL);
    free(ros->callbacks);
    return 0;
}

static void end_decoder(struct decoder *decoder)
{
    ros_topics_free(state_of(decoder, &ros2_source));
}

const struct source ros2_source = {
    .probes = &ros2_probes,
    .look_up = look_up,
    .lookup_state_size = sizeof(struct ros_lookups),
    .types = {{EVENT_PUBLISH, EVENT_CALLBACK_END}, {NOTE_ROS_CLOCKS, NOTE_ROS_NODE}},
    .decoder_state_size = sizeof(struct ros_topics),
    .process_state_size = sizeof(struct ros_process),
    .thread_state_size = sizeof(struct executor_thread),
    .take_event = take_event,
    .take_note = take_note,
    .end_process = end_process,
    .note_gap = note_gap,
    .end_decoder = end_decoder,
};
