/* The noise, and gates on made-up frames. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "analysis/diff/gates.h"
#include "lib/base/names.h"
#include "model/stage.h"

#define MS NS_PER_MS
#define PERIOD (50 * MS)
#define TRIALS 400

static double normal(void)
{
    return sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
}

static bool covers(double value, struct noise noise, double truth)
{
    return truth >= value - noise.below && truth <= value + noise.above;
}

/* Values of 10 ms, with a deviation of 1 ms, of which each keeps `correlation` of the one before. */
static void assert_noise_covers_the_truth(double correlation)
{
    unsigned misses[3] = {0};
    double noise_sum = 0;

    srand48(1);
    for (int trial = 0; trial < TRIALS; trial++) {
        struct batches batches = {0};
        struct histogram all = {0};
        double deviation = normal();

        batches_keep_percentiles(&batches);
        for (int i = 0; i < 3000; i++) {
            deviation = correlation * deviation + sqrt(1 - correlation * correlation) * normal();
            batches_add(&batches, (10 + deviation) * MS);
            histogram_add(&all, (10 + deviation) * MS);
        }
        noise_sum += noise_of_mean(&batches).above;
        misses[0] += !covers(histogram_mean(&all), noise_of_mean(&batches), 10 * MS);
        misses[1] += !covers(histogram_percentile(&all, 50), noise_of_percentile(&batches, 50), 10.0 * MS);
        misses[2] += !covers(histogram_percentile(&all, 99), noise_of_percentile(&batches, 99), 12.326 * MS);
        histogram_free(&all);
        batches_free(&batches);
    }
    for (size_t i = 0; i < COUNT_OF(misses); i++)
        assert_in_range(misses[i], 0, TRIALS * 3 / 100);

    /* Nor is it much wider than it has to be. */
    double exact = 2.576 * MS * sqrt((1 + correlation) / (1 - correlation) / 3000);
    assert_true(noise_sum / TRIALS < 1.6 * exact);
}

static void noise_holds_for_independent_and_for_correlated_values(void **state)
{
    (void)state;
    assert_noise_covers_the_truth(0);
    assert_noise_covers_the_truth(0.95);
}

/* A camera at 20/s. Each frame has a task, and then code on a CPU. */
struct load {
    int frames, code_ms, queue_ms, skip_every, lost_events;
    bool no_states, no_frames, from_loop, no_ids, queue_unseen;
};

static void send_frame(struct sink *sink, const struct load *load, int number)
{
    uint64_t begin = NS_PER_S + number * PERIOD, start = begin + load->queue_ms * MS,
             result = start + 10 * MS;
    uint64_t end = result + load->code_ms * MS;
    const struct frame_stage stages[] = {
        {KIND_WAIT, .name = name_from("queue"), .begin = begin, .end = start},
        {KIND_TASK, .name = name_from("det"), .begin = start, .end = result},
        {KIND_OTHER, .name = name_from("code"), .begin = result, .end = end},
    };
    struct frame frame = {name_from("cam"),
                          load->from_loop ? FRAME_FROM_LOOP : FRAME_FROM_CAMERA,
                          .count = 1,
                          .begin = begin,
                          .end = end,
                          .stages = stages + !load->queue_ms,
                          .stage_count = 3 - !load->queue_ms};
    struct task task = {.pid = 7,
                        .thread = 7,
                        .id = number,
                        .model = name_from("det"),
                        .status = STATUS_OK,
                        .begin = start,
                        .start = start,
                        .result = result,
                        .release = result,
                        .end = result,
                        .has_between = true,
                        .states.has_between = !load->no_states};

    frame.queue_unseen = load->queue_unseen;
    stage_send(
        sink,
        &(struct stage){
            STAGE_CAPTURE, "get", {7, 7}, begin - MS, begin, .has_key = !load->no_ids, .key = number + 1});
    task_set_steps(&task, NULL, 0);
    sink_send(sink, ITEM_TASK, .task = &task);
    if (!load->no_states)
        sink_send(sink, ITEM_THREAD_STATE,
                  .thread_state = &(struct thread_state){THREAD_RUNNING, 7, 7, result, .to = end});
    if (!load->no_frames)
        sink_send(sink, ITEM_FRAME, .frame = &frame);
    if (load->skip_every && number % load->skip_every == 0)
        sink_send(sink, ITEM_FRAME,
                  .frame = &(struct frame){frame.pipeline, frame.source, .fate = FRAME_SKIPPED, .count = 1,
                                           .begin = end, .end = end});
}

static void capture(struct diff_input *input, struct load load)
{
    diff_input_init(input, NULL, NULL);
    sink_send(&input->sink, ITEM_START, .start = &(struct capture_start){0});
    /* Start-up work is no frame's. */
    if (!load.no_states)
        sink_send(&input->sink, ITEM_THREAD_STATE,
                  .thread_state = &(struct thread_state){THREAD_RUNNING, 7, 7, 0, .to = NS_PER_S});
    for (int number = 0; number < load.frames; number++)
        send_frame(&input->sink, &load, number);
    sink_send(&input->sink, ITEM_END,
              .end = &(struct capture_end){.time = NS_PER_S + load.frames * PERIOD,
                                           .lost_events = load.lost_events});
}

static const struct load usual = {.frames = 120, .code_ms = 5};

static void assert_gate(struct load load, const char *text, enum gate_status status, const char *words)
{
    struct diff_input old, new;
    struct comparison comparison;
    struct gate gate;

    capture(&old, usual);
    capture(&new, load);
    assert_null(gate_parse(&gate, text));
    comparison_make(&comparison, gate.kind == GATE_ON_VALUE ? NULL : &old, &new);
    gate_check(&comparison, &gate);
    assert_int_equal(comparison.results.count, 1);
    if (comparison.results.items[0].status != status || !strstr(comparison.results.items[0].text, words))
        fail_msg("%s: %s", text, comparison.results.items[0].text);
    comparison_free(&comparison);
    diff_input_free(&old);
    diff_input_free(&new);
}

static void gates_hold_frames_to_values_and_changes(void **state)
{
    const struct load slower = {.frames = 120, .code_ms = 8, .skip_every = 4};

    (void)state;
    assert_gate(slower, "frame-cpu=+61%", GATE_PASSED, "from 5.0 ms to 8.0 ms");
    assert_gate(slower, "frame-cpu=+59%", GATE_FAILED, "+60.0%");
    assert_gate(slower, "frame-cpu=7.9ms", GATE_FAILED, "is 8.0 ms");
    assert_gate(slower, "frame-p50=+3ms", GATE_PASSED, "from 15.0 ms to 18.0 ms");
    assert_gate(slower, "cam:frame-p99=17ms", GATE_FAILED, "is 18.0 ms");
    assert_gate(slower, "p99=+0%", GATE_PASSED, "det");
    assert_gate(slower, "dropped=+500%", GATE_FAILED, "from 0 to 30");
    assert_gate(slower, "dropped=30", GATE_PASSED, "is 30");
    assert_gate(slower, "dropped-percent=19", GATE_FAILED, "is 20");
    assert_gate(slower, "frame-rate=19", GATE_PASSED, "is 20");
    assert_gate(slower, "frame-rate=21", GATE_FAILED, "is 20");
}

static void a_gate_that_is_not_measured_does_not_pass(void **state)
{
    (void)state;
    assert_gate((struct load){120, 5, .no_frames = true}, "frame-p50=1s", GATE_UNMEASURED, "no frames");
    assert_gate((struct load){120, 5, .no_frames = true}, "frame-cpu=1s", GATE_UNMEASURED, "0 frames");
    assert_gate((struct load){120, 5, .no_states = true}, "frame-cpu=1s", GATE_UNMEASURED, "thread states");
    assert_gate((struct load){120, 5, .lost_events = 1}, "incidents=9", GATE_UNMEASURED, "lost");
    assert_gate((struct load){120, 5, .from_loop = true}, "dropped=0", GATE_UNMEASURED, "frame ids");
    assert_gate((struct load){120, 5, .from_loop = true}, "frame-p50=+9%", GATE_UNMEASURED, "source");
    assert_gate((struct load){120, 5, .no_ids = true}, "dropped=0", GATE_UNMEASURED, "frame ids");
    assert_gate((struct load){120, 5, .queue_unseen = true}, "frame-p50=1s", GATE_UNMEASURED, "Add marks");
    assert_gate((struct load){99, .code_ms = 5}, "p99=1s", GATE_UNMEASURED, "99 results");
    assert_gate((struct load){30, .code_ms = 5}, "incidents=+0", GATE_UNMEASURED, "shorter");
    assert_gate((struct load){0}, "incidents=0", GATE_UNMEASURED, "0 results");
    assert_gate((struct load){0}, "p50=+5%", GATE_UNMEASURED, "0 results");
    assert_gate(usual, "other:p50=1s", GATE_UNMEASURED, "no tasks of other");
}

static void a_new_stage_can_be_the_largest_change(void **state)
{
    struct diff_input old, new;
    struct comparison comparison;

    (void)state;
    capture(&old, usual);
    capture(&new, (struct load){.frames = 120, .code_ms = 7, .queue_ms = 20});
    comparison_make(&comparison, &old, &new);

    char *heading = diff_heading(&comparison, &comparison.subjects.items[0]);
    assert_string_equal(heading, "Frames of cam: queue changed most, from 0 us to 20.0 ms");
    free(heading);
    comparison_free(&comparison);
    diff_input_free(&old);
    diff_input_free(&new);
}

static void a_queue_that_fills_is_not_within_the_noise(void **state)
{
    struct diff_input old, new;
    struct comparison comparison;

    (void)state;
    capture(&old, usual);
    diff_input_init(&new, NULL, NULL);
    for (int number = 0; number < 48; number++)
        send_frame(&new.sink, &(struct load){.code_ms = 5, .queue_ms = 6 * number}, number);
    sink_send(&new.sink, ITEM_END, .end = &(struct capture_end){.time = 4 * NS_PER_S});
    comparison_make(&comparison, &old, &new);

    const struct diff_row *median = diff_find_row(&comparison.subjects.items[0], "latency_p50_us");
    assert_true(diff_change_percent(median) > 900);
    assert_false(diff_is_within_noise(median));
    comparison_free(&comparison);
    diff_input_free(&old);
    diff_input_free(&new);
}

static void the_cpu_time_of_two_runs_may_differ_more_than_their_latency(void **state)
{
    struct diff_row row = {"latency_us", .unit = UNIT_TIME, .old.value = 10 * MS, .new.value = 11 * MS};

    (void)state;
    assert_false(diff_is_within_noise(&row));
    row.key = CPU_KEY;
    assert_true(diff_is_within_noise(&row));
    row.new.value = 13 * MS;
    assert_false(diff_is_within_noise(&row));
}

static void a_limit_that_could_be_misread_is_refused(void **state)
{
    static const char *const texts[] = {"p99",           "p99=",
                                        "p98=1ms",       "p99=20",
                                        "p99=10%",       "p99=-10%",
                                        "rate=+5%",      "rate=5ms",
                                        "p99=+nan%",     "p99=+1e9%",
                                        "p99=++1%",      ":p99=1ms",
                                        "m:incidents=0", "dropped-percent=+1%",
                                        "incidents=0x1"};
    struct gate gate;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (!gate_parse(&gate, texts[i]))
            fail_msg("%s was accepted", texts[i]);
    }
    assert_null(gate_parse(&gate, "a:b=c:p99=1ms"));
    assert_int_equal(gate.name_length, strlen("a:b=c"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(noise_holds_for_independent_and_for_correlated_values),
        cmocka_unit_test(gates_hold_frames_to_values_and_changes),
        cmocka_unit_test(a_gate_that_is_not_measured_does_not_pass),
        cmocka_unit_test(a_new_stage_can_be_the_largest_change),
        cmocka_unit_test(the_cpu_time_of_two_runs_may_differ_more_than_their_latency),
        cmocka_unit_test(a_queue_that_fills_is_not_within_the_noise),
        cmocka_unit_test(a_limit_that_could_be_misread_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
