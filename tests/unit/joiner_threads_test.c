/* Frames in programs whose threads share the work in less usual ways. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "frame_camera.h"

#include <cmocka.h>

static void work_on_an_earlier_result_counts_for_that_frame(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        capture(i, at - PERIOD + 9);
        script_task("model", CAMERA, at + 2, at + PERIOD + 3, buffer_of(i));
        script_wait(CAMERA, at + PERIOD + 2.5);
        script_stage(STAGE_DISPLAY, CAMERA, at + 7, at + 8, .name = "show");
    }
    script_run(0);
    assert_int_equal(script_result.finished, FRAMES);
    assert_ms(script_latency(), 48);
    assert_ms(script_stage_ms(KIND_OTHER, "code after model"), 4);
}

static void the_thread_that_waits_for_a_task_takes_its_frame(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        capture(i, at - PERIOD + 3);
        script_task("model", CAMERA, at + 2, at + 12, buffer_of(i));
        script_wait(WORKER, at + 2.5);
        script_running(WORKER, at + 2.4, at + 2.6);
        script_running(WORKER, at + 11.9, at + 20);
    }
    script_run(0);
    assert_int_equal(script_result.exact, FRAMES);
    assert_ms(script_latency(), 30);
    assert_ms(script_stage_ms(KIND_OTHER, "code after model"), 8);
}

static void a_thread_that_only_submits_is_done_when_it_sleeps(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        capture(i, at - PERIOD + 1);
        script_task("model", WORKER, at + 4, at + 14, buffer_of(i));
        script_wait(LAST_THREAD, at + 4.5);
        script_running(WORKER, at + 1, at + 4.2);
        script_running(LAST_THREAD, at + 4.3, at + 4.6);
        script_running(LAST_THREAD, at + 13.9, at + 20);
    }
    script_run(0);
    assert_ms(script_latency(), 30);
    assert_ms(script_stage_ms(KIND_OTHER, "code after model"), 6);
}

static void a_model_on_a_timer_is_no_stage_of_the_frames(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        capture(i, at - PERIOD + 12);
        script_task("model", CAMERA, at + 2, at + 12, 0x900);
        if (i % 5)
            continue;
        script_stage(STAGE_FLUSH, WORKER, at + 14, at + 14.5, .address = 0x800);
        script_task("speech", WORKER, at + 15, at + 17, 0x800);
        script_running(WORKER, at + 13.9, at + 17.1);
    }
    script_run(0);
    assert_int_equal(script_result.queue_unseen, 0);
    assert_in_range(script_result.longest_ns, 22 * NS_PER_MS, 30 * NS_PER_MS);
}

static void a_worker_that_polls_waits_from_its_first_sleep(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        capture(i, at - PERIOD + 1);
        script_task("model", WORKER, at + 3, at + 13, buffer_of(i));
        script_running(WORKER, at + 1, at + 17);
        for (int poll = 18; poll <= PERIOD; poll++)
            script_running(WORKER, at + poll, at + poll + 0.02);
    }
    script_run(0);
    assert_ms(script_latency(), 27);
    assert_ms(script_stage_ms(KIND_OTHER, "code after model"), 4);
}

static void a_slow_display_thread_starts_with_the_first_frame(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        capture(i, at - PERIOD + 1);
        script_task("model", WORKER, at + 1, at + 9, buffer_of(i));
        script_stage(STAGE_DISPLAY, LAST_THREAD, at + 69, at + 70, .name = "show");
    }
    script_run(0);
    assert_ms(script_latency(), 80);
    assert_ms(script_stage_ms(KIND_OTHER, "code after model"), 29);
}

static void without_states_a_wait_for_input_is_not_called_work(void **state)
{
    (void)state;
    for (int worker = CAMERA; worker <= WORKER; worker++) {
        for (int i = 1; i <= FRAMES; i++) {
            double at = i * PERIOD;

            capture(i, worker == CAMERA ? at - 0.1 : at - PERIOD + 1);
            script_stage(STAGE_FLUSH, worker, at + 2, at + 3, .address = 0x900);
            script_task("model", worker, at + 3, at + 13, 0x900);
        }
        script_run(0);
        assert_ms(script_latency(), 23);
        assert_int_equal(script_result.middle.ending, ENDS_AT_LAST_CALL);
    }
}

static void a_full_queue_that_blocks_is_reported_as_unseen(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * 2 * PERIOD;

        script_stage(STAGE_CAPTURE, CAMERA, at, at + 0.1, .stream = "camera 0", .has_key = true, .key = 2 * i,
                     .origin = script_ns(at - 100), .dropped = 1);
        script_task("model", WORKER, at + 2, at + 12, 0x900);
        script_running(WORKER, at, at + 2 * PERIOD);
    }
    script_run(0);
    assert_int_equal(script_result.queue_unseen, FRAMES);
}

static void span(const char *name, uint32_t thread, double from, double to, int id)
{
    script_stage(STAGE_MARK, thread, from, to, .name = name, .has_key = id, .key = id);
}

static void a_frame_of_spans_ends_before_the_wait_for_the_next(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        span("detect", WORKER, i * PERIOD, i * PERIOD + 10, i);
        script_running(WORKER, i * PERIOD - 0.1, i * PERIOD + 12);
    }
    script_run(0);
    assert_ms(script_latency(), 12);
}

static void spans_of_a_worker_alone_join_the_cameras_frames(void **state)
{
    (void)state;
    for (int step = 1; step <= 2; step++) {
        for (int i = 1; i <= FRAMES; i++) {
            double at = i * PERIOD + (step - 1) * 3 * PERIOD;

            capture(i, i * PERIOD - PERIOD + 1);
            if (i % step)
                continue;
            span("detect", WORKER, at + 2, at + (step == 1 ? 20 : 62), step == 1 ? 1000 + i : i);
            script_task("model", WORKER, at + 5, at + 15, 0x900);
        }
        script_run(0);
        assert_int_equal(script_result.pipelines, 1);
        assert_int_equal(script_result.finished, FRAMES / step);
        assert_int_equal(script_result.exact, 0);
        assert_ms(script_latency(), step == 1 ? 30 : 162);
        assert_ms(script_stage_ms(KIND_CAMERA, "sensor to program"), 10);
    }
}

static void spans_count_from_0_or_from_before_the_attach(void **state)
{
    (void)state;
    for (int attached = 0; attached <= 1000; attached += 1000) {
        for (int i = 1; i <= FRAMES; i++) {
            double at = i * PERIOD, taken = at + (attached ? 100 : 3);

            capture(i, at - PERIOD + 3);
            span("copy", CAMERA, at + 1, at + 2, i - 1);
            span("detect", WORKER, taken, taken + 20, i - 1);
            script_stage(STAGE_FLUSH, WORKER, taken + 1, taken + 2, .address = 0x900);
            script_task("model", WORKER, taken + 2, taken + 12, 0x900);
        }
        script_run(attached);
        assert_int_equal(script_result.pipelines, 1);
        assert_int_equal(script_result.abandoned, 0);
        assert_int_equal(script_result.finished, attached ? FRAMES - 34 : FRAMES);
    }
}

static void a_task_between_two_marking_threads_joins_their_frame(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        script_stage(STAGE_FRAME_BEGIN, CAMERA, at, at, .has_key = true, .key = i);
        script_task("model", WORKER, at + 40, at + 50, 0x900);
        script_stage(STAGE_FRAME_END, LAST_THREAD, at + 90, at + 90, .has_key = true, .key = i);
    }
    script_run(0);
    assert_int_equal(script_result.pipelines, 1);
    assert_int_equal(script_result.exact, 0);
    assert_ms(script_latency(), 90);
    assert_ms(script_stage_ms(KIND_TASK, "model"), 10);
}

static void two_programs_do_not_end_each_others_frames(void **state)
{
    (void)state;
    script_stage(STAGE_FRAME_BEGIN, CAMERA, 1, 1, .has_key = true, .key = 7);
    script_stage(STAGE_FRAME_BEGIN, CODEC, 2, 2, .has_key = true, .key = 8);
    script_stage(STAGE_FRAME_END, CODEC, 3, 3, .has_key = true, .key = 7);
    script_stage(STAGE_FRAME_END, CAMERA, 21, 21, .has_key = true, .key = 7);
    script_stage(STAGE_FRAME_END, CODEC, 22, 22, .has_key = true, .key = 8);
    script_run(0);
    assert_int_equal(script_result.finished, 2);
    assert_int_equal(script_result.abandoned, 0);
    assert_ms(script_latency(), 20);
}

static void a_frame_that_comes_during_a_sleep_need_not_end_it(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        capture(i, at - PERIOD + 1);
        script_running(CAMERA, at - 0.1, at + 1);
        if (i % 2)
            continue;
        script_task("model", WORKER, at + 15, at + 25, buffer_of(i));
        script_running(WORKER, at + 14.9, at + 26);
    }
    script_run(0);
    assert_ms(script_latency(), 85);
    assert_ms(script_stage_ms(KIND_OTHER, "code after model"), 50);
}

static void a_marked_frame_whose_get_was_missed_is_the_cameras(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        script_stage(STAGE_FRAME_BEGIN, CAMERA, at - 15, at - 15, .has_key = true, .key = i);
        if (i > 1)
            capture(i, at - 14);
        script_stage(STAGE_FRAME_END, CAMERA, at + 10, at + 10, .has_key = true, .key = i);
    }
    script_run(0);
    assert_int_equal(script_result.finished, FRAMES);
    assert_int_equal(script_result.pipelines, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_on_an_earlier_result_counts_for_that_frame),
        cmocka_unit_test(the_thread_that_waits_for_a_task_takes_its_frame),
        cmocka_unit_test(a_thread_that_only_submits_is_done_when_it_sleeps),
        cmocka_unit_test(a_model_on_a_timer_is_no_stage_of_the_frames),
        cmocka_unit_test(a_worker_that_polls_waits_from_its_first_sleep),
        cmocka_unit_test(a_slow_display_thread_starts_with_the_first_frame),
        cmocka_unit_test(without_states_a_wait_for_input_is_not_called_work),
        cmocka_unit_test(a_full_queue_that_blocks_is_reported_as_unseen),
        cmocka_unit_test(a_frame_of_spans_ends_before_the_wait_for_the_next),
        cmocka_unit_test(spans_of_a_worker_alone_join_the_cameras_frames),
        cmocka_unit_test(spans_count_from_0_or_from_before_the_attach),
        cmocka_unit_test(a_task_between_two_marking_threads_joins_their_frame),
        cmocka_unit_test(two_programs_do_not_end_each_others_frames),
        cmocka_unit_test(a_frame_that_comes_during_a_sleep_need_not_end_it),
        cmocka_unit_test(a_marked_frame_whose_get_was_missed_is_the_cameras),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
