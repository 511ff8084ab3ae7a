/* Frames through ROS 2's topics, on made-up stages. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "frame_script.h"

#include <cmocka.h>

#define FRAMES 100
#define PERIOD 30.0
#define assert_ms(actual, expected) assert_float_equal(actual, expected, 0.01)

enum {
    CAMERA = 101,
    PUBLISHER = 102,
    NODE = 201,
    WORKER = 202
};

/* It arrives 10 ms after the sensor took it. */
static void capture(int frame, double at)
{
    script_stage(STAGE_CAPTURE, CAMERA, at + 5, at + 10, .stream = "camera", .has_key = true, .key = frame,
                 .origin = script_ns(at));
}

static void publish(const char *topic, uint32_t thread, double at, double stamp)
{
    script_stage(STAGE_PUBLISH, thread, at, at + 1, .name = topic, .stream = topic, .has_key = true,
                 .key = script_ns(stamp), .origin = script_ns(stamp));
}

static void receive(const char *topic, uint32_t thread, double sent, double at, double until, double stamp)
{
    script_stage(STAGE_TAKE, thread, at - 0.5, at, .stream = topic, .has_key = true, .key = script_ns(stamp),
                 .origin = script_ns(sent + 0.5));
    script_stage(STAGE_CALLBACK, thread, at, until, .name = topic, .stream = topic);
}

static void the_sensors_time_ties_a_publish_that_is_frames_behind(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        capture(i, at);
        publish("/imu", CAMERA, at + 11, at + 10);
        if (i % 2)
            publish("/image", PUBLISHER, at + 109, at);
        publish("/camera_info", PUBLISHER, at + 115, at);
    }
    script_run(0);
    assert_int_equal(script_result.finished, FRAMES / 2);
    assert_int_equal(script_result.exact, FRAMES / 2);
    assert_int_equal(script_result.pipelines, 1);
    assert_ms(script_latency(), 110);
}

static void work_after_a_publish_does_not_hide_the_topic(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        publish("/image", CAMERA, at + 1, at);
        receive("/image", PUBLISHER, at + 1, at + 3, at + 28, at);
        publish("/small", PUBLISHER, at + 4, at);
        receive("/small", NODE, at + 4, at + 25, at + 29, at);
        publish("/boxes", NODE, at + 27, at);
    }
    script_run(0);
    assert_int_equal(script_result.finished, FRAMES);
    assert_ms(script_latency(), 28);
    assert_ms(script_stage_ms(KIND_WAIT, "topic /small"), 20);
}

static void components_on_one_thread_pass_a_frame_on(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        script_stage(STAGE_CALLBACK, CAMERA, at + 4, at + 13, .name = "timer 1");
        capture(i, at);
        publish("/image", CAMERA, at + 11, at);
        receive("/image", CAMERA, at + 11, at + 14, at + 27, at);
        script_task("model", CAMERA, at + 15, at + 23, 0);
        publish("/boxes", CAMERA, at + 24, at);
    }
    script_run(0);
    assert_int_equal(script_result.exact, FRAMES);
    assert_int_equal(script_result.pipelines, 1);
    assert_ms(script_latency(), 25);
    assert_ms(script_stage_ms(KIND_TASK, "model"), 8);
}

static void a_callback_of_a_second_keeps_its_frame(void **state)
{
    (void)state;
    for (int i = 1; i <= 10; i++) {
        double at = i * 1100;

        publish("/image", CAMERA, at + 1, at);
        receive("/image", NODE, at + 1, at + 3, at + 1003, at);
        script_task("model", NODE, at + 10, at + 20, 0);
        publish("/boxes", NODE, at + 1000, at);
    }
    script_run(0);
    assert_int_equal(script_result.finished, 10);
    assert_ms(script_stage_ms(KIND_CALLBACK, "/image"), 987);
}

static void a_worker_with_a_copy_gets_its_frame_from_the_stamp(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        publish("/image", CAMERA, at + 1, at);
        receive("/image", NODE, at + 1, at + 3, at + 4, at);
        script_task("model", WORKER, at + 70, at + 80, 0);
        publish("/boxes", WORKER, at + 85, at);
    }
    script_run(0);
    assert_in_range(script_result.finished, FRAMES - 2, FRAMES);
    assert_ms(script_latency(), 86);
    assert_ms(script_stage_ms(KIND_TASK, "model"), 10);
}

static void messages_from_before_the_attach_are_not_dropped(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        if (i > 3)
            publish("/image", CAMERA, at + 1, at);
        receive("/image", NODE, at + 1, at + 100, at + 110, at);
        publish("/boxes", NODE, at + 108, at);
    }
    script_run(0);
    assert_int_equal(script_result.abandoned, 0);
    assert_int_equal(script_result.finished, FRAMES);
}

static size_t count_frames_of(const char *topic, uint32_t task_thread)
{
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        publish(topic, CAMERA, at + 1, at);
        receive(topic, NODE, at + 1, at + 3, at + 20, at);
        if (task_thread == WORKER)
            script_stage(STAGE_FLUSH, NODE, at + 4, at + 5, .name = "flush", .address = 4096 * i);
        if (task_thread)
            script_task("model", task_thread, at + 6, at + 15, 4096 * i);
        publish("/result", task_thread ? task_thread : NODE, at + 16, at);
    }
    script_run(0);
    return script_result.exact;
}

static void a_topic_that_leads_to_a_task_has_frames_whatever_its_name(void **state)
{
    (void)state;
    assert_in_range(count_frames_of("/imu/window", NODE), FRAMES - 1, FRAMES);
    assert_ms(script_latency(), 17);
    assert_ms(script_stage_ms(KIND_WAIT, "topic /imu/window"), 1);
    assert_in_range(count_frames_of("/visual_odom/left", WORKER), FRAMES - 1, FRAMES);
    assert_ms(script_stage_ms(KIND_WAIT, "topic /visual_odom/left"), 1);
    assert_int_equal(count_frames_of("/tflite_input", 0), FRAMES);
    assert_int_equal(count_frames_of("/imu0", 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sensors_time_ties_a_publish_that_is_frames_behind),
        cmocka_unit_test(work_after_a_publish_does_not_hide_the_topic),
        cmocka_unit_test(components_on_one_thread_pass_a_frame_on),
        cmocka_unit_test(a_callback_of_a_second_keeps_its_frame),
        cmocka_unit_test(a_worker_with_a_copy_gets_its_frame_from_the_stamp),
        cmocka_unit_test(messages_from_before_the_attach_are_not_dropped),
        cmocka_unit_test(a_topic_that_leads_to_a_task_has_frames_whatever_its_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
