/* Which ROS 2 messages are frames. Many have a stamp, such as an IMU's, and their types are not known. */
#include "analysis/frames/state.h"

#include <ctype.h>
#include <string.h>

/* With no other sign of a picture, a faster topic starts no frame, or is no pipeline. */
#define SHORTEST_PERIOD_NS (7 * NS_PER_MS)
#define SHORTEST_PIPELINE_PERIOD_NS (14 * NS_PER_MS)
/* A camera node may round its stamp to milliseconds. */
#define SENSOR_TIME_SLACK_NS (1050 * NS_PER_US)
#define RECENT_FRAMES 64

static bool has_any(const char *name, const char *const *words)
{
    while (*words && !strcasestr(name, *words))
        words++;
    return *words;
}

static bool is_named_as_picture(const char *topic)
{
    static const char *const words[] = {"image", "img", "video", "jpeg", "frame", "rgb", NULL};

    return has_any(topic, words);
}

/* Whole words, so that /tflite_input is not /tf. */
static bool has_word(const char *name, const char *word)
{
    for (const char *at = name; (at = strcasestr(at, word)); at++) {
        if ((at == name || !isalpha((uint8_t)at[-1])) && !isalpha((uint8_t)at[strlen(word)]))
            return true;
    }
    return false;
}

static bool is_named_as_other_sensor(const char *topic)
{
    static const char *const words[] = {"imu", "odom", "odometry", "joint_states", "tf",
                                        "gps", "gyro", "accel",    "battery"};
    bool has_one = false;

    for (size_t i = 0; i < COUNT_OF(words); i++)
        has_one |= has_word(topic, words[i]);
    return has_one && !is_named_as_picture(basename(topic));
}

void message_note_callback_work(struct joiner *joiner, const struct frame_thread *thread,
                                const struct action *action)
{
    if (thread->taken_topic && action->stage.begin < thread->callback_end &&
        (action->kind == KIND_TASK || action->stage.role == STAGE_FLUSH))
        frame_stream_get(joiner, 0, thread->taken_topic)->feeds_device = true;
}

bool message_may_be_frame(struct joiner *joiner, const struct stage *stage)
{
    struct frame_stream *topic = frame_stream_get(joiner, 0, stage->stream ? stage->stream : stage->name);
    uint64_t step_ns = topic->last_key ? elapsed(topic->last_key, stage->key) : 0;

    if (step_ns)
        topic->period_ns = topic->period_ns ? (3 * topic->period_ns + MIN(step_ns, NS_PER_S)) / 4 : step_ns;
    if (step_ns || stage->key + NS_PER_S < topic->last_key || !topic->last_key)
        topic->last_key = stage->key;
    if (frame_by_id(joiner, IDS_OF_STAMPS, stage->key) || topic->has_tasks || topic->feeds_device ||
        (stage->role == STAGE_PUBLISH && !is_named_as_other_sensor(topic->name) &&
         message_find_camera_frame(joiner, stage)))
        return true;
    return !is_named_as_other_sensor(topic->name) &&
           (!topic->period_ns || topic->period_ns >= SHORTEST_PERIOD_NS || is_named_as_picture(topic->name));
}

bool messages_are_pipeline(const struct frame_stream *topic)
{
    return topic->has_tasks || topic->has_library_calls || is_named_as_picture(topic->name) ||
           (topic->stamps_recur && topic->period_ns >= SHORTEST_PIPELINE_PERIOD_NS);
}

struct open_frame *message_find_camera_frame(const struct joiner *joiner, const struct stage *publish)
{
    struct open_frame *nearest = NULL;
    uint64_t least_ns = SENSOR_TIME_SLACK_NS;

    for (size_t i = elapsed(RECENT_FRAMES, joiner->frames.count); publish->origin && i < joiner->frames.count;
         i++) {
        struct open_frame *frame = joiner->frames.items[i];
        uint64_t apart_ns = elapsed(frame->begin, publish->origin) + elapsed(publish->origin, frame->begin);

        if (frame->pid == publish->track.pid && frame->got_at && frame->has_age && !frame->stamp &&
            apart_ns < least_ns) {
            nearest = frame;
            least_ns = apart_ns;
        }
    }
    if (nearest)
        nearest->origin->stamps_are_sensor_times = true;
    return nearest;
}

void message_note_hop(struct open_frame *frame, enum stage_role role)
{
    struct frame_stream *origin = frame->origin;

    /* What is taken was published, even if that was before we attached. */
    frame->hops = role == STAGE_PUBLISH ? frame->hops | 1 : MAX(2U, (frame->hops + 1) & ~1U);

    /* A result has been reached even if the node that shows it misses it. */
    unsigned hops = frame->hops > 2 ? (frame->hops - 1) | 1 : frame->hops;
    if (hops > origin->most_hops) {
        origin->most_hops = hops;
        origin->first_furthest = frame->serial;
    }
    if (hops == origin->most_hops)
        origin->last_furthest = MAX(origin->last_furthest, frame->serial);
}

bool message_is_not_taken(const struct open_frame *frame)
{
    return frame->hops % 2 && frame->hops < frame->origin->most_hops;
}
