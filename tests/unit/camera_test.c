/* The camera's source, on made-up events. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <linux/videodev2.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/names.h"
#include "model/decoder/decoder.h"
#include "model/stage.h"
#include "sources/camera/events.h"

#define PID 10
#define PERIOD_NS (33 * NS_PER_MS)
#define AGE_NS (12 * NS_PER_MS)
#define CALL_NS (100 * NS_PER_US)
#define WALL_AHEAD (1700000000 * NS_PER_S)
#define RAW_AHEAD (-5 * NS_PER_MS)
#define BUFFER 0x7f0000100000
#define OUTER_SP 0x9000
#define INNER_SP 0x8000

static struct {
    struct decoder *decoder;
    struct stream *stream;
    uint64_t now;
    struct stage last;
    size_t count;
} test;

static void keep_stage(struct sink *sink, const struct item *item)
{
    struct stage stage;

    (void)sink;
    if (!stage_read(&stage, item))
        return;
    stage.name = name_from(stage.name);
    stage.stream = name_from(stage.stream ?: "");
    stage.sensor = name_from(stage.sensor ?: "");
    stage.error = stage.error ? name_from(stage.error) : NULL;
    test.last = stage;
    test.count++;
}

#define NOTE(what, ...) \
    stream_note(test.stream, NULL, .time = test.now, .pid = PID, .type = (what), .value = {__VA_ARGS__})
#define EVENT(what, sp, data, size, ...)                                                                     \
    stream_send(test.stream,                                                                                 \
                &(struct event){test.now, PID, PID, (what), .entry_sp = (sp), .value = {__VA_ARGS__}}, data, \
                size)

static void begin(bool seen_from_start)
{
    static struct sink sink = {keep_stage};

    decoder_free(test.decoder);
    test = (typeof(test)){decoder_new(&sink), .now = 1000 * NS_PER_S};
    test.stream = decoder_stream(test.decoder);
    say_mute(true);
    NOTE(NOTE_PROCESS, true, seen_from_start);
    NOTE(NOTE_CLOCKS, WALL_AHEAD, RAW_AHEAD);
}

struct raw {
    uint8_t bytes[NODE_FRAME_SIZE];
};

static void put(struct raw *raw, size_t offset, uint64_t value, size_t size)
{
    memcpy(raw->bytes + offset, &value, size);
}

static struct raw node_frame(size_t buffer_at, uint32_t id, uint64_t stamp)
{
    struct raw raw = {0};

    put(&raw, 0, id, 4);
    put(&raw, 8, stamp, 8);
    put(&raw, buffer_at + 12, 2, 4);
    put(&raw, buffer_at + 16, 8, 4);
    put(&raw, buffer_at + 20, 640, 4);
    put(&raw, buffer_at + 24, 480, 4);
    put(&raw, buffer_at + 64, 2000, 8);
    put(&raw, buffer_at + 72, 1000, 8);
    put(&raw, buffer_at + 88, BUFFER, 8);
    put(&raw, buffer_at + 96, BUFFER + 2000, 8);
    return raw;
}

/* The call returns at `test.now`. */
static struct stage get(unsigned type, uint64_t device, unsigned channel, struct raw raw)
{
    test.now -= CALL_NS;
    EVENT(type, INNER_SP, NULL, 0, 0, device, channel);
    test.now += CALL_NS;
    EVENT(type | EVENT_RETURN, INNER_SP, &raw, sizeof(raw), 0);
    return test.last;
}

static void put_frame(unsigned type, uint64_t device, unsigned is_encoder, struct raw raw)
{
    EVENT(type, INNER_SP, &raw, sizeof(raw), 0, device, is_encoder);
    EVENT(type | EVENT_RETURN, INNER_SP, NULL, 0, 0);
    test.now += NS_PER_MS;
}

static struct stage get_node(uint64_t node, unsigned channel, uint32_t id, unsigned periods)
{
    test.now += periods * PERIOD_NS + CALL_NS;
    return get(EVENT_NODE_GET, node, channel, node_frame(56, id, test.now - AGE_NS + RAW_AHEAD));
}

static struct stage get_x3(uint32_t id, unsigned periods)
{
    uint64_t wall = (test.now += periods * PERIOD_NS) - AGE_NS + WALL_AHEAD;
    struct raw raw = {0};

    put(&raw, 8, id, 4);
    put(&raw, 24, wall / NS_PER_S, 8);
    put(&raw, 32, wall % NS_PER_S / NS_PER_US, 8);
    put(&raw, 104, BUFFER, 8);
    return get(EVENT_VPS_GET, 0, 1, raw);
}

static void both_layouts_are_read_and_a_third_is_left_out(void **state)
{
    (void)state;
    for (size_t at = 56; at <= 72; at += 8) {
        begin(true);
        test.now += PERIOD_NS;

        struct stage stage = get(EVENT_NODE_GET, 1, 0, node_frame(at, 7, 0));
        assert_int_equal(stage.role, STAGE_CAPTURE);
        assert_int_equal(stage.key, 7);
        assert_int_equal(stage.address, at == 72 ? 0 : BUFFER);
        assert_int_equal(stage.bytes, at == 72 ? 0 : 3000);
    }
}

static uint64_t age_with(int64_t ahead, bool has_wall_stamp)
{
    begin(true);

    uint64_t taken = (test.now += PERIOD_NS) - AGE_NS;
    struct raw raw = node_frame(64, 1, taken + ahead);
    put(&raw, 16, has_wall_stamp ? taken + WALL_AHEAD : 0, 8);

    struct stage stage = get(EVENT_NODE_GET, 1, 0, raw);
    return stage.origin ? stage.end - stage.origin : 0;
}

static void the_clock_that_fits_gives_the_age(void **state)
{
    (void)state;
    assert_int_equal(age_with(RAW_AHEAD, false), AGE_NS);
    assert_int_equal(age_with(RAW_AHEAD, true), AGE_NS);
    assert_int_equal(age_with(0, true), AGE_NS);
    assert_int_equal(age_with(WALL_AHEAD, false), AGE_NS);
    assert_int_equal(age_with(-500 * NS_PER_S, true), AGE_NS);
    assert_int_equal(age_with(-500 * NS_PER_S, false), 0);
    assert_int_equal(age_with(NS_PER_S, false), 0);
}

static void the_raw_clocks_drift_is_followed(void **state)
{
    (void)state;
    begin(true);
    get_node(1, 0, 1, 1);
    assert_int_equal(test.last.end - test.last.origin, AGE_NS);
    NOTE(NOTE_CLOCKS, WALL_AHEAD, RAW_AHEAD + NS_PER_MS);
    get_node(1, 0, 2, 1);
    assert_int_equal(test.last.end - test.last.origin, AGE_NS + NS_PER_MS);
}

static void drops_are_counted_across_the_wrap_of_16_bits(void **state)
{
    (void)state;
    begin(true);
    assert_int_equal(get_x3(65530, 1).dropped, 0);
    assert_int_equal(test.last.end - test.last.origin, AGE_NS);
    assert_int_equal(get_x3(65533, 3).dropped, 2);
    assert_int_equal(get_x3(0, 3).dropped, 2);
    assert_true(test.last.has_key);
    assert_int_equal(get_x3(2, 2).dropped, 1);
}

static void a_restart_drops_nothing(void **state)
{
    static const struct {
        uint32_t before, after;
        unsigned pause;
    } restarts[] = {{500, 1, 3}, {64000, 1, 30}, {20, 25, 300}};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(restarts); i++) {
        begin(true);
        for (uint32_t id = restarts[i].before - 12; id <= restarts[i].before; id++)
            get_x3(id, 1);
        assert_int_equal(get_x3(restarts[i].after, restarts[i].pause).dropped, 0);
        assert_int_equal(get_x3(restarts[i].after + 2, 2).dropped, 1);
    }
}

static void a_long_stall_drops_its_frames(void **state)
{
    (void)state;
    begin(true);
    for (uint32_t id = 1; id <= 20; id++)
        get_node(1, 0, id, 1);
    assert_int_equal(get_node(1, 0, 3020, 3000).dropped, 2999);
}

static void ids_that_stay_0_are_no_keys(void **state)
{
    (void)state;
    begin(true);
    for (int i = 0; i < 12; i++) {
        assert_false(get_node(1, 0, 0, 2).has_key);
        assert_int_equal(test.last.dropped, 0);
    }
}

static void lost_events_and_the_attach_invent_no_drops(void **state)
{
    (void)state;
    begin(false);
    get_node(1, 0, 899, 0);
    assert_int_equal(test.count, 0);
    assert_int_equal(get_node(1, 0, 901, 1).dropped, 0);
    NOTE(NOTE_LOSS, 8);
    assert_int_equal(get_node(1, 0, 906, 5).dropped, 0);
    assert_int_equal(get_node(1, 0, 908, 2).dropped, 1);
}

static void late_probes_cost_a_get_only_if_some_are_on_returns(void **state)
{
    struct raw raw = node_frame(56, 1, 0);

    (void)state;
    for (size_t none_on_a_return = 0; none_on_a_return < 2; none_on_a_return++) {
        begin(true);
        EVENT(EVENT_NODE_GET, INNER_SP, NULL, 0, 0, 1, 0);
        NOTE(NOTE_GAP, none_on_a_return);
        test.now += PERIOD_NS;
        EVENT(EVENT_NODE_GET | EVENT_RETURN, INNER_SP, &raw, sizeof(raw), 0);
        assert_int_equal(test.count, none_on_a_return);
    }
}

static void channels_share_a_sensor_and_cameras_do_not(void **state)
{
    (void)state;
    begin(true);

    struct stage first = get_node(1, 0, 5, 1), second = get_node(1, 1, 5, 0), other = get_node(2, 0, 5, 0);
    assert_string_equal(first.sensor, second.sensor);
    assert_string_not_equal(first.stream, second.stream);
    assert_string_not_equal(first.sensor, other.sensor);
    assert_true(second.has_key && other.has_key);
}

static void a_get_after_a_send_is_the_scalers(void **state)
{
    (void)state;
    begin(true);
    put_frame(EVENT_NODE_SEND, 2, 0, node_frame(56, 5, 0));

    struct stage sent = test.last, got = get_node(2, 1, 5, 0);
    assert_int_equal(sent.role, STAGE_PUT);
    assert_int_equal(got.role, STAGE_GET);
    assert_string_equal(sent.stream, got.stream);
    assert_true(sent.has_key && got.has_key && !got.origin);
    assert_int_equal(get_node(1, 0, 6, 1).role, STAGE_CAPTURE);
}

static struct raw codec_buffer(bool is_compressed, uint64_t pts)
{
    struct raw raw = {0};

    put(&raw, 0, is_compressed, 4);
    put(&raw, 8, BUFFER, 8);
    put(&raw, is_compressed ? 32 : 104, pts, 8);
    return raw;
}

static void a_codecs_pts_is_a_key_only_while_it_changes(void **state)
{
    (void)state;
    begin(true);
    put_frame(EVENT_CODEC_PUT, 1, true, codec_buffer(false, 40));
    assert_int_equal(get(EVENT_CODEC_GET, 1, true, codec_buffer(true, 40)).role, STAGE_ENCODE);
    assert_true(test.last.has_key && test.last.key == 40 && test.last.address == BUFFER);
    for (int i = 0; i < 3; i++) {
        put_frame(EVENT_CODEC_PUT, 2, false, codec_buffer(true, 9));
        assert_int_equal(get(EVENT_CODEC_GET, 2, false, codec_buffer(false, 9)).role, STAGE_GET);
        assert_int_equal(test.last.has_key, i == 0);
    }
}

static void only_the_outermost_call_is_a_stage(void **state)
{
    struct raw raw = node_frame(56, 3, 0);

    (void)state;
    begin(true);
    EVENT(EVENT_NODE_GET, OUTER_SP, NULL, 0, 0x100, 1, 0);
    get_node(1, 0, 3, 1);
    EVENT(EVENT_NODE_GET | EVENT_RETURN, OUTER_SP, &raw, sizeof(raw), 0);
    assert_int_equal(test.count, 1);
    assert_true(test.last.has_key && test.last.end - test.last.begin > PERIOD_NS);
}

static void a_failed_get_has_no_frame(void **state)
{
    struct raw stale = node_frame(56, 3, 0);

    (void)state;
    begin(true);
    EVENT(EVENT_NODE_GET, OUTER_SP, NULL, 0, 0, 1, 0);
    EVENT(EVENT_NODE_GET | EVENT_RETURN, OUTER_SP, &stale, sizeof(stale), (uint32_t)-43);
    assert_string_equal(test.last.error, "error -43");
    assert_true(!test.last.has_key && !test.last.address);
}

static void v4l2_gives_only_pictures_from_a_camera(void **state)
{
    struct v4l2_buffer buffer = {.type = V4L2_BUF_TYPE_META_CAPTURE, .memory = V4L2_MEMORY_USERPTR};
    struct raw raw = {0};

    (void)state;
    begin(true);
    buffer.m.userptr = BUFFER;
    get(EVENT_V4L2_GET, 3, 0, *(struct raw *)memcpy(&raw, &buffer, sizeof(buffer)));
    assert_int_equal(test.count, 0);
    buffer.type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
    assert_int_equal(get(EVENT_V4L2_GET, 3, 0, *(struct raw *)memcpy(&raw, &buffer, sizeof(buffer))).address,
                     BUFFER);
}

static void an_exception_in_opencv_hides_no_later_frame(void **state)
{
    (void)state;
    begin(true);
    EVENT(EVENT_OPENCV_WORK, OUTER_SP, NULL, 0, 0x100);
    get_node(1, 0, 1, 1);
    assert_int_equal(test.count, 1);
    test.now += 2 * NS_PER_S;
    get(EVENT_OPENCV_SHOW, 0, 0, (struct raw){0});
    assert_int_equal(test.last.role, STAGE_DISPLAY);
}

static int end(void **state)
{
    (void)state;
    decoder_free(test.decoder);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_layouts_are_read_and_a_third_is_left_out),
        cmocka_unit_test(the_clock_that_fits_gives_the_age),
        cmocka_unit_test(the_raw_clocks_drift_is_followed),
        cmocka_unit_test(drops_are_counted_across_the_wrap_of_16_bits),
        cmocka_unit_test(a_restart_drops_nothing),
        cmocka_unit_test(a_long_stall_drops_its_frames),
        cmocka_unit_test(ids_that_stay_0_are_no_keys),
        cmocka_unit_test(lost_events_and_the_attach_invent_no_drops),
        cmocka_unit_test(late_probes_cost_a_get_only_if_some_are_on_returns),
        cmocka_unit_test(channels_share_a_sensor_and_cameras_do_not),
        cmocka_unit_test(a_get_after_a_send_is_the_scalers),
        cmocka_unit_test(a_codecs_pts_is_a_key_only_while_it_changes),
        cmocka_unit_test(only_the_outermost_call_is_a_stage),
        cmocka_unit_test(a_failed_get_has_no_frame),
        cmocka_unit_test(v4l2_gives_only_pictures_from_a_camera),
        cmocka_unit_test(an_exception_in_opencv_hides_no_later_frame),
    };

    return cmocka_run_group_tests(tests, NULL, end);
}
