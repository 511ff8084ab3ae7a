#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "frame_camera.h"

#include <cmocka.h>

#include "lib/base/names.h"

static void a_paced_round_leaves_out_the_wait_for_input(void **state)
{
    (void)state;
    for (int i = 0; i < FRAMES; i++) {
        double at = i * PERIOD, boxes = i % 4;

        script_task("detector", WORKER, at + 2, at + 9, 0);
        for (int box = 0; box < boxes; box++)
            script_task("classifier", WORKER, at + 10 + 2 * box, at + 11 + 2 * box, 0);
        script_running(WORKER, at, at + 20);
    }
    script_run(0);
    assert_int_equal(script_result.finished, FRAMES);
    assert_int_equal(script_result.middle.source, FRAME_FROM_LOOP);
    assert_string_equal(script_result.middle.pipeline, "detector");
    assert_int_equal(script_result.exact, 0);
    assert_ms(script_latency(), 20);
    assert_ms(script_stage_ms(KIND_OTHER, "code before detector"), 2);
    assert_int_equal(script_result.middle.usual_sleep_ns, 10 * NS_PER_MS);
}

static void a_round_before_the_first_thread_state_has_no_wait_for_input(void **state)
{
    (void)state;
    for (int i = 0; i < FRAMES; i++) {
        script_task("model", WORKER, i * PERIOD, i * PERIOD + 7, 0);
        if (i > 0)
            script_running(WORKER, i * PERIOD, i * PERIOD + 7);
    }
    script_run(0);
    assert_int_equal(script_result.finished, FRAMES);
    assert_int_equal(script_result.longest_ns, 7 * NS_PER_MS);
}

static void a_pace_that_starts_after_a_warm_up_is_learned(void **state)
{
    (void)state;
    for (int i = 0; i < 20; i++)
        script_task("model", WORKER, 60 * i, 60 * i + 59, 0);
    script_running(WORKER, 0, 1200);
    for (int i = 0; i < 90; i++) {
        script_task("model", WORKER, 1200 + i * PERIOD, 1200 + i * PERIOD + 7, 0);
        script_running(WORKER, 1200 + i * PERIOD, 1200 + i * PERIOD + 10);
    }
    script_run(0);
    assert_int_equal(script_result.finished, 110);
    assert_ms(script_latency(), 10);
}

static void a_submitter_may_wait_for_input_while_its_task_runs(void **state)
{
    (void)state;
    for (int i = 0; i < FRAMES; i++) {
        script_task("model", WORKER, i * PERIOD, i * PERIOD + 7, 0);
        script_wait(WORKER + 1, i * PERIOD + 1);
        script_running(WORKER, i * PERIOD, i * PERIOD + 1);
    }
    script_run(0);
    assert_int_equal(script_result.finished, FRAMES);
    assert_ms(script_latency(), 7);
}

static void a_fast_loop_keeps_its_calls_while_it_is_learned(void **state)
{
    (void)state;
    for (int i = 0; i < 110; i++) {
        script_task("model", WORKER, 5 * i, 5 * i + 2, 0);
        for (int call = 0; call < 4; call++)
            script_stage(STAGE_WORK, WORKER, 5 * i + 2.5 + call / 2.0, 5 * i + 2.75 + call / 2.0,
                         .name = "call");
    }
    script_run(0);
    assert_int_equal(script_result.finished, 110);
    assert_ms(script_stage_ms(KIND_CALL, "call"), 1);
}

static void tiles_of_one_model_are_one_round(void **state)
{
    (void)state;
    for (int i = 0; i < FRAMES; i++) {
        for (int tile = 0; tile < 4; tile++)
            script_task("tile", WORKER, i * PERIOD + 4 * tile, i * PERIOD + 4 * tile + 3, 0);
        script_running(WORKER, i * PERIOD, i * PERIOD + 16);
    }
    script_run(0);
    assert_int_equal(script_result.finished, FRAMES);
    assert_ms(script_stage_ms(KIND_TASK, "tile"), 12);
}

static void a_loop_without_states_says_what_it_cannot_tell(void **state)
{
    (void)state;
    for (int i = 0; i < FRAMES; i++) {
        script_task("detector", WORKER, i * PERIOD, i * PERIOD + 7, 0);
        for (int box = 0; box < 3; box++)
            script_task("classifier", WORKER, i * PERIOD + 20 + 3 * box, i * PERIOD + 22 + 3 * box, 0);
    }
    script_run(0);
    assert_int_equal(script_result.finished, FRAMES);
    assert_ms(script_latency(), PERIOD);
    assert_ms(script_stage_ms(KIND_OTHER, "outside of tasks"), 17);
}

static void a_thread_for_each_task_is_one_loop(void **state)
{
    (void)state;
    for (int i = 0; i < 90; i++)
        script_task("model", 102 + i, i * PERIOD, i * PERIOD + 7, 0);
    script_run(0);
    assert_int_equal(script_result.finished, 90);

    for (int i = 0; i < FRAMES; i++)
        script_task("model", 102 + i % 20, i * PERIOD, i * PERIOD + 7, 0);
    script_run(0);
    assert_int_equal(script_result.finished, FRAMES);
}

static void a_copy_in_one_loop_is_a_guess(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        capture(i, i * PERIOD - 12);
        script_stage(STAGE_FLUSH, CAMERA, i * PERIOD + 2, i * PERIOD + 3, .address = 0x900);
        script_task("model", CAMERA, i * PERIOD + 3, i * PERIOD + 13, 0x900);
    }
    script_run(0);
    assert_int_equal(script_result.finished, FRAMES);
    assert_int_equal(script_result.exact, 0);
    assert_int_equal(script_result.pipelines, 1);
    assert_int_equal(script_result.spans, 2 * FRAMES);
    assert_int_equal(script_result.spans_with_id, FRAMES);
    assert_ms(script_latency(), 28);
    assert_ms(script_stage_ms(KIND_CAMERA, "sensor to program"), 10);
    assert_ms(script_stage_ms(KIND_OTHER, "code after model"), 5);
}

static void a_wait_that_failed_is_not_the_users_code(void **state)
{
    (void)state;
    for (int i = 3; i <= 3 * FRAMES; i += 3) {
        capture(i, i * PERIOD - 0.1);
        script_task("model", CAMERA, i * PERIOD, i * PERIOD + 10, buffer_of(i));
        script_failed_wait(CAMERA, i * PERIOD + 11, i * PERIOD + 71);
    }
    script_run(0);
    assert_ms(script_stage_ms(KIND_CALL, "wait that failed"), 60);
}

static void the_wait_in_select_belongs_to_no_frame(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        capture(i, i * PERIOD - 0.1);
        script_task("model", CAMERA, i * PERIOD, i * PERIOD + 10, buffer_of(i));
        script_running(CAMERA, i * PERIOD - 0.2, i * PERIOD + 15);
    }
    script_run(0);
    assert_int_equal(script_result.exact, FRAMES);
    assert_ms(script_latency(), 25);
}

static void a_slow_get_after_select_does_not_lengthen_the_frame_before(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD, got = at + (i == FRAMES / 2 + 2 ? 12 : 0);

        script_stage(STAGE_CAPTURE, CAMERA, at - 0.1, got, .stream = "camera 0",
                     .origin = script_ns(at - 10));
        script_running(CAMERA, at - 0.2, got + 5);
    }
    script_run(0);
    assert_int_equal(script_result.middle.id, FRAMES / 2 + 1);
    assert_ms(script_latency(), 15);
}

static void a_sleep_in_a_loop_that_is_behind_is_part_of_the_frame(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * 2 * PERIOD;

        script_stage(STAGE_CAPTURE, CAMERA, at - 0.1, at, .stream = "camera 0", .has_key = true, .key = 2 * i,
                     .origin = script_ns(at - 100), .dropped = i > 1);
        script_task("model", CAMERA, at, at + 10, 0);
        script_running(CAMERA, at - 0.2, at + 11);
    }
    script_run(0);
    assert_int_equal(script_result.skipped, FRAMES - 1);
    assert_ms(script_latency(), 159.9);
}

/* The worker needs two periods, and takes the frame that is three periods old. */
static void write_queue(bool by_address)
{
    for (int i = 1; i <= FRAMES; i++) {
        double at = (i + 3) * PERIOD + 5;

        capture(i, i * PERIOD - PERIOD + 1);
        if (i % 2)
            continue;
        script_task("model", WORKER, at, at + 40, by_address ? buffer_of(i) : 0x900);
        script_stage(STAGE_INVALIDATE, WORKER, at + 40, at + 41, .address = 0x800);
        script_running(WORKER, at + 40, at + 60);
    }
}

static void the_cameras_buffer_ties_a_task_across_a_queue(void **state)
{
    (void)state;
    write_queue(true);
    script_run(0);
    assert_int_equal(script_result.finished, FRAMES / 2);
    assert_int_equal(script_result.exact, FRAMES / 2);
    assert_int_equal(script_result.abandoned, FRAMES / 2);
    assert_ms(script_latency(), 165);
    assert_ms(script_stage_ms(KIND_WAIT, "queue before model"), 94);
    assert_ms(script_stage_ms(KIND_OTHER, "code after model"), 19);
}

static void tasks_of_frames_from_before_the_attach_join_nothing(void **state)
{
    (void)state;
    write_queue(true);
    script_run(50 * PERIOD);
    assert_int_equal(script_result.finished, (FRAMES - 50) / 2);
    assert_int_equal(script_result.exact, script_result.finished);
    assert_int_equal(script_result.abandoned, (FRAMES - 50) / 2);
    assert_int_equal(script_result.pipelines, 1);
}

static void a_queue_with_no_clue_is_reported_as_unseen(void **state)
{
    (void)state;
    write_queue(false);
    script_run(0);
    assert_int_equal(script_result.exact, 0);
    assert_in_range(script_result.finished, FRAMES / 2 - 2, FRAMES / 2);
    assert_in_range(script_result.queue_unseen, FRAMES / 2 - 4, FRAMES / 2);
    assert_true(script_latency() < 165);
}

static void an_idle_worker_gets_the_frame_that_woke_it(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        capture(i, at - PERIOD + 1);
        script_stage(STAGE_FLUSH, WORKER, at + 4, at + 5, .address = 0x900);
        script_task("model", WORKER, at + 5, at + 15, 0x900);
        script_running(WORKER, at + 1, at + 20);
    }
    script_run(0);
    assert_int_equal(script_result.finished, FRAMES);
    assert_int_equal(script_result.queue_unseen + script_result.exact + script_result.abandoned, 0);
    assert_ms(script_latency(), 30);
    assert_ms(script_stage_ms(KIND_OTHER, "code before model"), 4);
}

static void write_marks(double stall)
{
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD + (i > FRAMES / 2 ? stall : 0), done = at + 50 + (i == FRAMES / 2 ? stall : 0);

        script_stage(STAGE_FRAME_BEGIN, CAMERA, at, at, .has_key = true, .key = i);
        if (i % 2)
            continue;
        script_task("model", WORKER, at + 22, at + 42, 0x900);
        script_stage(STAGE_MARK, WORKER, at + 20, done, .name = "infer", .has_key = true, .key = i);
        script_stage(STAGE_FRAME_END, WORKER, done + 1, done + 1, .has_key = true, .key = i);
    }
}

static void marks_give_the_start_the_end_and_the_drops(void **state)
{
    (void)state;
    for (int stall = 0; stall <= 1000; stall += 1000) {
        write_marks(stall);
        script_run(0);
        assert_int_equal(script_result.middle.source, FRAME_FROM_MARKS);
        assert_int_equal(script_result.finished, FRAMES / 2);
        assert_int_equal(script_result.abandoned, FRAMES / 2);
        assert_int_equal(script_result.pipelines, 1);
        assert_int_equal(script_result.middle.tie, TIE_EXACT);
        assert_ms(script_latency(), 51);
        assert_ms(script_stage_ms(KIND_MARK, "infer"), 10);
        assert_ms(script_stage_ms(KIND_TASK, "model"), 20);
    }
}

static void an_end_mark_claims_the_work_before_it(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        capture(i, at - PERIOD + 2);
        script_stage(STAGE_FRAME_BEGIN, CAMERA, at + 1, at + 1, .has_key = true, .key = 1000 + i);
        script_task("model", WORKER, at + 100, at + 120, 0x900);
        script_stage(STAGE_FRAME_END, WORKER, at + 130, at + 130, .has_key = true, .key = 1000 + i);
    }
    script_run(0);
    assert_int_equal(script_result.finished, FRAMES);
    assert_int_equal(script_result.pipelines, 1);
    assert_int_equal(script_result.middle.id, 1000 + FRAMES / 2 + 1);
    assert_ms(script_latency(), 129);
    assert_ms(script_stage_ms(KIND_TASK, "model"), 20);
    assert_ms(script_stage_ms(KIND_WAIT, "queue before model"), 98);
}

static void a_mark_whose_get_was_missed_starts_no_second_pipeline(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        capture(i, i * PERIOD - 5);
        script_stage(STAGE_FRAME_BEGIN, CAMERA, i * PERIOD + 1, i * PERIOD + 1, .has_key = true, .key = i);
        script_stage(STAGE_FRAME_END, CAMERA, i * PERIOD + 9, i * PERIOD + 9, .has_key = true, .key = i);
    }
    script_run(PERIOD);
    assert_int_equal(script_result.finished, FRAMES);
    assert_int_equal(script_result.pipelines, 1);
}

static void frames_that_never_end_are_given_up(void **state)
{
    char name[32];

    (void)state;
    script_stage(STAGE_FRAME_BEGIN, WORKER, 0, 0, .has_key = true, .key = 1);
    script_stage(STAGE_FRAME_END, WORKER, 1, 1, .has_key = true, .key = 1);
    for (int i = 2; i < 20000; i++) {
        snprintf(name, sizeof(name), "frame %d", i);
        script_stage(STAGE_FRAME_BEGIN, CAMERA, i / 20.0, i / 20.0, .has_key = true, .key = i);
        script_stage(STAGE_MARK, CAMERA, i / 20.0 + 0.01, i / 20.0 + 0.02, .name = name_from(name));
    }
    script_run(0);
    assert_int_equal(script_result.finished, 1);
    assert_true(script_result.sent_before_end > 8000);
}

static void a_frame_goes_through_a_scaler_and_an_encoder(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        double at = i * PERIOD;

        capture(i, at - 12);
        script_stage(STAGE_PUT, CAMERA, at, at + 1, .stream = "scaler", .address = buffer_of(i),
                     .has_key = true, .key = i);
        script_stage(STAGE_GET, CAMERA, at + 1, at + 4, .stream = "scaler", .address = 0x900, .has_key = true,
                     .key = i);
        script_task("model", CAMERA, at + 4, at + 14, 0x900);
        script_stage(STAGE_PUT, CAMERA, at + 15, at + 16, .stream = "encoder", .address = buffer_of(i),
                     .has_key = true, .key = 7 * i);
        script_stage(STAGE_ENCODE, WORKER, at + 26, at + 55, .stream = "encoder", .has_key = true,
                     .key = 7 * i);
    }
    script_run(0);
    assert_int_equal(script_result.finished, FRAMES);
    assert_int_equal(script_result.middle.tie, TIE_EXACT);
    assert_int_equal(script_result.pipelines, 1);
    assert_ms(script_latency(), 65);
    assert_ms(script_stage_ms(KIND_WAIT, "in encoder"), 37);
}

static void publish(const char *topic, uint32_t thread, double at, int frame)
{
    script_stage(STAGE_PUBLISH, thread, at, at + 1, .stream = topic, .has_key = true, .key = 5000 + frame);
}

static void receive(const char *topic, uint32_t thread, double sent, double at, int frame)
{
    script_stage(STAGE_TAKE, thread, at, at + 1, .stream = topic, .has_key = true, .key = 5000 + frame,
                 .origin = script_ns(sent + 0.5));
    script_stage(STAGE_CALLBACK, thread, at + 1, at + 5, .name = topic, .stream = topic);
}

static void a_stamp_and_an_address_lead_through_three_nodes(void **state)
{
    (void)state;
    for (int attached = 0; attached <= 1000; attached += 1000) {
        for (int i = 1; i <= FRAMES; i++) {
            double at = i * PERIOD;

            capture(i, at - 25);
            publish("/image", CAMERA, at + 1, i);
            receive("/image", CODEC, at + 1, at + 4, i);
            publish("/decoded", CODEC_OUTPUT, at + 12, i);
            receive("/decoded", EXECUTOR, at + 12, at + 20, i);
            script_stage(STAGE_ALLOCATE, EXECUTOR, at + 22, at + 23, .address = buffer_of(i));
            if (i % 4 == 1)
                continue;
            script_task("model", NODE_WORKER + i % 2, at + 125, at + 145, buffer_of(i));
            publish("/boxes", NODE_WORKER + i % 2, at + 150, i);
        }
        script_run(attached);
        assert_in_range(script_result.abandoned, attached ? 41 : FRAMES / 4, attached ? 42 : FRAMES / 4);
        assert_int_equal(script_result.pipelines, 1);
        assert_int_equal(script_result.middle.source, FRAME_FROM_CAMERA);
        assert_ms(script_latency(), 161);
        assert_ms(script_stage_ms(KIND_WAIT, "topic /decoded"), 8);
        assert_ms(script_stage_ms(KIND_WAIT, "queue before model"), 100);
    }
}

static void lost_events_invent_no_drop(void **state)
{
    (void)state;
    for (int i = 1; i <= FRAMES; i++) {
        capture(i, i * PERIOD - 25);
        if (i != 100)
            script_task("model", WORKER, i * PERIOD + 70, i * PERIOD + 80, buffer_of(i));
    }
    script_loss(100 * PERIOD + 85);
    script_run(0);
    assert_int_equal(script_result.abandoned, 0);
    assert_int_equal(script_result.exact, script_result.finished);
    assert_in_range(script_result.finished, FRAMES - 20, FRAMES - 1);
}

static void stages_of_any_kind_and_order_tile_their_frames(void **state)
{
    static const char *const names[] = {"a", "b", "c", NULL};
    unsigned short seed[3] = {1, 2, 3};

    (void)state;
    for (int i = 0; i < 30000; i++) {
        long bits = nrand48(seed), more = nrand48(seed);
        double from = i + bits % 7, to = from + (bits >> 3 & 63 ? more % 9 : more % 900);
        uint32_t thread = 101 + (bits >> 9) % 3 + (bits >> 11) % 2 * 100;
        uint64_t key = i / (more % 2 ? 40 : 4000) + (more >> 4) % 3;

        if ((bits >> 12) % 5 == 0) {
            script_task(names[more % 3], thread, from, to, (more >> 8) % 5);
            script_wait(thread + (more >> 12) % 2, from);
        } else if ((bits >> 12) % 5 == 1) {
            script_running(thread, from, to);
        } else {
            script_stage((bits >> 16) % STAGE_ROLE_COUNT, thread, from, to, .stream = names[(more >> 12) % 4],
                         .has_key = (more >> 14) % 3, .key = key, .address = (more >> 8) % 5,
                         .origin = (more >> 17) % 2 ? script_ns(from - 5) : 0,
                         .error = (more >> 20) % 30 ? NULL : "x");
        }
        if (i % 9000 == 0)
            script_loss(from);
    }
    script_run(0);
    assert_true(script_result.finished > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_paced_round_leaves_out_the_wait_for_input),
        cmocka_unit_test(a_round_before_the_first_thread_state_has_no_wait_for_input),
        cmocka_unit_test(a_pace_that_starts_after_a_warm_up_is_learned),
        cmocka_unit_test(a_submitter_may_wait_for_input_while_its_task_runs),
        cmocka_unit_test(a_fast_loop_keeps_its_calls_while_it_is_learned),
        cmocka_unit_test(tiles_of_one_model_are_one_round),
        cmocka_unit_test(a_loop_without_states_says_what_it_cannot_tell),
        cmocka_unit_test(a_thread_for_each_task_is_one_loop),
        cmocka_unit_test(a_copy_in_one_loop_is_a_guess),
        cmocka_unit_test(a_wait_that_failed_is_not_the_users_code),
        cmocka_unit_test(the_wait_in_select_belongs_to_no_frame),
        cmocka_unit_test(a_slow_get_after_select_does_not_lengthen_the_frame_before),
        cmocka_unit_test(a_sleep_in_a_loop_that_is_behind_is_part_of_the_frame),
        cmocka_unit_test(the_cameras_buffer_ties_a_task_across_a_queue),
        cmocka_unit_test(tasks_of_frames_from_before_the_attach_join_nothing),
        cmocka_unit_test(a_queue_with_no_clue_is_reported_as_unseen),
        cmocka_unit_test(an_idle_worker_gets_the_frame_that_woke_it),
        cmocka_unit_test(marks_give_the_start_the_end_and_the_drops),
        cmocka_unit_test(an_end_mark_claims_the_work_before_it),
        cmocka_unit_test(a_mark_whose_get_was_missed_starts_no_second_pipeline),
        cmocka_unit_test(frames_that_never_end_are_given_up),
        cmocka_unit_test(a_frame_goes_through_a_scaler_and_an_encoder),
        cmocka_unit_test(a_stamp_and_an_address_lead_through_three_nodes),
        cmocka_unit_test(lost_events_invent_no_drop),
        cmocka_unit_test(stages_of_any_kind_and_order_tile_their_frames),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
