/* ROS 2's source, on made-up events. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/stats/topics.h"
#include "lib/base/names.h"
#include "lib/system/ros.h"
#include "model/decoder/decoder.h"
#include "model/stage.h"
#include "sources/ros2/ros2.h"
#include "sources/ros2/stamps.h"

#define PID 10
#define OTHER_THREAD 11
#define WALL_AHEAD (1700000000 * NS_PER_S)
#define START (1000 * NS_PER_S + 123456789)
#define PERIOD_NS (33 * NS_PER_MS)
#define AT_MS(ms) (START + (ms)*NS_PER_MS)

static const struct ros_clocks clocks = {true, WALL_AHEAD, 0};
static struct decoder *decoder;
static struct topics topics;
static struct stage last[STAGE_ROLE_COUNT];

static uint64_t word_of(uint64_t stamp)
{
    return stamp / NS_PER_S | stamp % NS_PER_S << 32;
}

/* Of 200 messages whose first word is `first`, and then grows by `step`. */
static int count_stamps(uint64_t first, uint64_t step, bool is_time)
{
    struct stamp_history history = {0};
    int count = 0;

    for (uint64_t i = 0; i < 200; i++) {
        uint64_t word = is_time ? word_of(first + i * step) : first + i * step;

        count += stamp_find(&history, &clocks, (uint64_t[]){word, 0}, START + i * PERIOD_NS).ns != 0;
    }
    return count;
}

static void only_what_behaves_like_a_time_is_a_stamp(void **state)
{
    (void)state;
    assert_int_equal(count_stamps(START + WALL_AHEAD, PERIOD_NS, true), 200);
    assert_int_equal(count_stamps(START, PERIOD_NS, true), 200);
    /* A recording. */
    assert_int_equal(count_stamps(1500000000 * NS_PER_S + 1, PERIOD_NS, true), 196);
    /* A counter; one beside a constant, in both orders; a width and a height; a time as one number. */
    assert_int_equal(count_stamps(900, 1, false), 0);
    assert_int_equal(count_stamps(1000, 1ULL << 32, false), 0);
    assert_int_equal(count_stamps(900 | 5000000ULL << 32, 1, false), 0);
    assert_int_equal(count_stamps(1000 | 480ULL << 32, 0, false), 0);
    assert_int_equal(count_stamps(START + WALL_AHEAD, PERIOD_NS, false), 0);
    assert_int_equal(count_stamps((START + WALL_AHEAD) / NS_PER_US, PERIOD_NS / NS_PER_US, false), 0);
}

static void keep_stage(struct sink *sink, const struct item *item)
{
    struct stage stage;

    (void)sink;
    topics_take(&topics, item);
    if (!stage_read(&stage, item))
        return;
    stage.name = name_from(stage.name);
    stage.blocker = name_from(stage.blocker ?: "");
    last[stage.role] = stage;
}

#define EVENT(ms, tid, what, data, size, ...) \
    stream_send(decoder_stream(decoder),      \
                &(struct event){AT_MS(ms), PID, tid, (what), .value = {__VA_ARGS__}}, data, size)

static int begin(void **state)
{
    static struct sink sink = {keep_stage};

    (void)state;
    memset(last, 0, sizeof(last));
    decoder = decoder_new(&sink);
    EVENT(0, 0, NOTE_PROCESS, "", 0, true);
    EVENT(0, 0, NOTE_ROS_CLOCKS, "", 0, WALL_AHEAD);
    return 0;
}

static int end(void **state)
{
    (void)state;
    decoder_free(decoder);
    topics_free(&topics);
    topics = (struct topics){0};
    return 0;
}

static void wait_between(int from, int to)
{
    EVENT(from, PID, EVENT_WAIT, "", 0, 0);
    EVENT(to, PID, EVENT_WAIT | EVENT_RETURN, "", 0, 0);
}

static void run_callback(uint32_t tid, uint64_t callback, int from, int to)
{
    EVENT(from, tid, EVENT_CALLBACK_START, "", 0, callback);
    EVENT(to, tid, EVENT_CALLBACK_END, "", 0, callback);
}

static void take(int sent, int at, uint64_t sequence)
{
    struct message_info info = {AT_MS(sent) + WALL_AHEAD, .sequence = sequence};

    EVENT(at, PID, EVENT_TAKE, "/a", 3, 0x1000);
    EVENT(at, PID, EVENT_TAKEN_MESSAGE | EVENT_RETURN, "", 0, 0);
    EVENT(at, PID, EVENT_TAKE | EVENT_RETURN, &info, sizeof(info), 0, true);
}

static void a_callback_on_another_thread_can_hold_up_a_take(void **state)
{
    (void)state;
    EVENT(1, PID, EVENT_WAIT, "", 0, 0);
    EVENT(2, OTHER_THREAD, EVENT_TAKE_REQUEST, "/reset", 7, 0);
    run_callback(OTHER_THREAD, 0x500, 2, 100);
    EVENT(100, PID, EVENT_WAIT | EVENT_RETURN, "", 0, 0);
    take(10, 100, 1);
    assert_int_equal(last[STAGE_TAKE].queued_ns, 90 * NS_PER_MS);
    assert_string_equal(last[STAGE_TAKE].blocker, "service /reset");
}

static void unseen_work_is_no_slow_transport(void **state)
{
    (void)state;
    wait_between(1, 5);
    wait_between(80, 80);
    take(10, 80, 1);
    assert_int_equal(last[STAGE_TAKE].queued_ns, 70 * NS_PER_MS);
    assert_string_equal(last[STAGE_TAKE].blocker, OUTSIDE_OF_CALLBACKS);
    wait_between(81, 200);
    take(110, 200, 2);
    assert_int_equal(last[STAGE_TAKE].queued_ns, 0);
}

static void sequence_numbers_count_missed_messages_but_not_lost_events(void **state)
{
    (void)state;
    take(1, 2, 7);
    take(3, 4, 11);
    assert_int_equal(last[STAGE_TAKE].dropped, 3);
    EVENT(5, 0, NOTE_LOSS, "", 0, 9);
    take(6, 7, 20);
    assert_int_equal(last[STAGE_TAKE].dropped, 0);
}

static void a_take_finds_its_publish_behind_hundreds_of_newer_ones(void **state)
{
    (void)state;
    for (int ms = 1; ms <= 2500; ms++) {
        EVENT(ms, OTHER_THREAD, EVENT_PUBLISH, "/a", 3, 0x2000);
        EVENT(ms, OTHER_THREAD, EVENT_PUBLISH | EVENT_RETURN, "", 0, 0);
        if (ms <= 900)
            continue;
        take(ms - 900, ms, 0);
        assert_int_equal(last[STAGE_TAKE].sender, PID);
        assert_int_equal(last[STAGE_TAKE].origin, AT_MS(ms - 900));
        assert_int_equal(last[STAGE_TAKE].dropped, 0);
    }
}

static void two_subscriptions_in_a_process_do_not_double_the_rate(void **state)
{
    (void)state;
    for (int ms = 100; ms <= 1000; ms += 100) {
        take(ms, ms + 1, 0);
        take(ms, ms + 2, 0);
    }
    assert_int_equal(topics_find(&topics, "/a")->taken, 20);
    assert_float_equal(topic_rate(topics_find(&topics, "/a")), 10, 0.01);
}

static void discovery_and_logs_are_side_topics(void **state)
{
    (void)state;
    assert_true(is_side_topic("ros_discovery_info"));
    assert_true(is_side_topic("/rosout"));
    assert_false(is_side_topic("/discovered_objects"));
}

static void a_take_inside_a_timer_names_no_callback(void **state)
{
    (void)state;
    wait_between(1, 2);
    EVENT(3, PID, EVENT_CALLBACK_START, "", 0, 0x500);
    take(1, 4, 1);
    EVENT(5, PID, EVENT_CALLBACK_END, "", 0, 0x500);
    run_callback(PID, 0x600, 6, 7);
    assert_string_equal(last[STAGE_CALLBACK].name, "timer 2");
}

static void a_callback_whose_take_was_missed_is_no_timer(void **state)
{
    (void)state;
    EVENT(1, PID, EVENT_TAKE | EVENT_RETURN, "", 0, 0, true);
    run_callback(PID, 0x500, 2, 3);
    assert_string_equal(last[STAGE_CALLBACK].name, "callback");
    take(3, 4, 1);
    run_callback(PID, 0x500, 5, 6);
    assert_string_equal(last[STAGE_CALLBACK].name, "callback /a");
}

static void random_events_give_only_sane_stages(void **state)
{
    unsigned short seed[3] = {1, 2, 3};

    (void)state;
    for (int ms = 1; ms < 20000; ms++) {
        uint64_t data[40];
        unsigned type = EVENT_PUBLISH + nrand48(seed) % 8 + nrand48(seed) % 2 * EVENT_RETURN;

        for (size_t i = 0; i < COUNT_OF(data); i++)
            data[i] =
                nrand48(seed) % 2 ? AT_MS(ms - nrand48(seed) % 50) + WALL_AHEAD : (uint64_t)jrand48(seed);
        EVENT(ms, PID + ms / 50 % 2, type, data, nrand48(seed) % sizeof(data), nrand48(seed) % 3, data[1]);
        assert_true(last[STAGE_TAKE].queued_ns <= last[STAGE_TAKE].end - last[STAGE_TAKE].origin);
    }
    assert_true(last[STAGE_TAKE].end && last[STAGE_PUBLISH].end && last[STAGE_CALLBACK].end);
}

static void a_node_matches_with_or_without_its_namespace(void **state)
{
    (void)state;
    assert_true(ros_node_matches("other, camera", "/front/camera"));
    assert_true(ros_node_matches("/front/camera", "/front/camera"));
    assert_true(ros_node_matches("/camera", "camera"));
    assert_false(ros_node_matches("/camera", "/front/camera"));
    assert_false(ros_node_matches("cam,", "camera"));
}

#define DECODER_TEST(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_behaves_like_a_time_is_a_stamp),
        DECODER_TEST(a_callback_on_another_thread_can_hold_up_a_take),
        DECODER_TEST(unseen_work_is_no_slow_transport),
        DECODER_TEST(sequence_numbers_count_missed_messages_but_not_lost_events),
        DECODER_TEST(a_take_finds_its_publish_behind_hundreds_of_newer_ones),
        DECODER_TEST(two_subscriptions_in_a_process_do_not_double_the_rate),
        cmocka_unit_test(discovery_and_logs_are_side_topics),
        DECODER_TEST(a_take_inside_a_timer_names_no_callback),
        DECODER_TEST(a_callback_whose_take_was_missed_is_no_timer),
        DECODER_TEST(random_events_give_only_sane_stages),
        cmocka_unit_test(a_node_matches_with_or_without_its_namespace),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
