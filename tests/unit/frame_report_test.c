/* What a report makes of frames: figures, sentences, incidents and `top`. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "analysis/report/frame_output.h"
#include "analysis/top/live.h"
#include "lib/base/names.h"

#define MS NS_PER_MS
#define EPOCH (10 * NS_PER_S)
#define PERIOD (NS_PER_S / 30)
#define PID 7

struct step_of_frame {
    enum stage_kind kind;
    const char *name;
    uint64_t ms;
};

static struct {
    struct report *report;
    struct sink *sink;
    struct frame like; /* all but the times and stages of the next frames */
    enum wait_place place;
    char *text;
} test;

static void begin(const struct report_options *options)
{
    test.sink = report_sink(test.report = report_new(options));
    sink_send(test.sink, ITEM_START, .start = &(struct capture_start){.time = EPOCH});
    sink_send(test.sink, ITEM_NAME, .naming = &(struct naming){PID, 0, "detector"});
    sink_send(test.sink, ITEM_NAME, .naming = &(struct naming){PID, PID + 1, "infer0"});
}

static int set_up(void **state)
{
    (void)state;
    memset(&test, 0, sizeof(test));
    test.like = (struct frame){"cam0", FRAME_FROM_CAMERA, TIE_EXACT, .pid = PID, .count = 1, .has_age = true};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    report_free(test.report);
    free(test.text);
    return 0;
}

static void send_task(const struct frame_stage *stage)
{
    struct task task = {.pid = PID,
                        .thread = PID + 1,
                        .id = stage->task_id,
                        .model = stage->name,
                        .status = STATUS_OK,
                        .pairing = PAIRING_EXACT,
                        .begin = stage->begin,
                        .start = stage->begin,
                        .result = stage->end,
                        .release = stage->end,
                        .end = stage->end,
                        .part_ns[PART_BPU] = stage->end - stage->begin};

    sink_send(test.sink, ITEM_TASK, .task = &task);
}

static void send_steps(uint64_t id, enum frame_fate fate, const struct step_of_frame *steps)
{
    struct frame_stage stages[8];
    struct frame frame = test.like;

    frame.id = id;
    frame.fate = fate;
    frame.begin = frame.end = EPOCH + id * PERIOD;
    frame.stages = stages;
    for (; steps->name; steps++) {
        struct frame_stage *stage = &stages[frame.stage_count++];

        *stage = (struct frame_stage){.kind = steps->kind,
                                      .tie = frame.tie,
                                      .name = name_from(steps->name),
                                      .track = {PID, PID + 1},
                                      .begin = frame.end,
                                      .end = frame.end + steps->ms * MS,
                                      .task_id = 8 * id + frame.stage_count,
                                      .place = test.place,
                                      .stream = "/image"};
        frame.end = stage->end;
        if (steps->kind == KIND_TASK)
            send_task(stage);
    }
    sink_send(test.sink, ITEM_FRAME, .frame = &frame);
}

#define SEND(id, fate, ...) send_steps(id, fate, (const struct step_of_frame[]){__VA_ARGS__, {0}})
#define AGE(ms)                              \
    {                                        \
        KIND_CAMERA, "sensor to program", ms \
    }
#define QUEUE(ms)                         \
    {                                     \
        KIND_WAIT, "queue before net", ms \
    }
#define NET(ms)              \
    {                        \
        KIND_TASK, "net", ms \
    }
#define CODE(ms)                         \
    {                                    \
        KIND_OTHER, "code after net", ms \
    }

/* Keeps the text as one line, and returns the main pipeline. */
static const struct pipeline *end(uint64_t frames)
{
    size_t size;

    sink_send(test.sink, ITEM_END, .end = &(struct capture_end){.time = EPOCH + frames * PERIOD + NS_PER_S});

    FILE *to = open_memstream(&test.text, &size);
    report_print_details(test.report, to);
    report_print_json(test.report, to);
    fclose(to);

    char *kept = test.text;
    for (const char *at = test.text; *at; at++) {
        if (!strchr(" \n", *at) || !at[1] || !strchr(" \n", at[1]))
            *kept++ = *at == '\n' ? ' ' : *at;
    }
    *kept = 0;
    return test.report->pipelines.list.items[0];
}

#define assert_says(words)                                  \
    do {                                                    \
        if (!strstr(test.text, words))                      \
            fail_msg("no \"%s\" in: %s", words, test.text); \
    } while (0)

static size_t incident_count(void)
{
    return test.report->detector.incidents.kept.count;
}

static void assert_means_add_up(const struct pipeline *pipeline)
{
    double sum = 0;

    array_for_each(stage, &pipeline->stages) {
        assert_int_equal((*stage)->time.count, pipeline->latency.count);
        sum += (*stage)->time.sum;
    }
    assert_true(sum == pipeline->latency.sum);
}

static void stages_keep_their_order_and_add_up_when_frames_differ(void **state)
{
    const char *const order[] = {"sensor to program", "net", "box", "code after net"};

    (void)state;
    begin(NULL);
    for (int id = 0; id < 90; id++) {
        if (id % 3 < 2)
            SEND(id, FRAME_FINISHED, AGE(5), NET(8), CODE(2));
        else
            SEND(id, FRAME_FINISHED, AGE(5), NET(8), {KIND_CALL, "box", 1}, {KIND_CALL, "box", 2}, CODE(2));
    }

    const struct pipeline *pipeline = end(90);
    assert_int_equal(pipeline->stages.count, COUNT_OF(order));
    for (size_t i = 0; i < COUNT_OF(order); i++)
        assert_string_equal(pipeline->stages.items[i]->name, order[i]);
    assert_means_add_up(pipeline);
    assert_true(histogram_mean(&pipeline->stages.items[2]->time) == MS);
    assert_int_equal(pipeline_usual_frame(pipeline)->stage_count, 3);
    assert_int_equal(pipeline->worst->frame.stage_count, 5);
    assert_says("8.0 ms of that it spends in the model net; no drop was seen. No long wait");
    assert_int_equal(incident_count(), 0);
}

static void endless_names_take_bounded_room(void **state)
{
    (void)state;
    begin(NULL);
    for (int id = 0; id < 400; id++) {
        const char *name = name_from(format_count(id).text);

        test.like.pipeline = id % 2 ? name : "cam0";
        SEND(id, FRAME_FINISHED, AGE(5), {KIND_MARK, name, 3});
    }
    end(400);
    assert_int_equal(test.report->pipelines.list.count, PIPELINE_LIMIT + 1);
    report_for_each_pipeline(pipeline, test.report)
    {
        assert_in_range(pipeline->stages.count, 2, PIPELINE_STAGE_LIMIT + 1);
        assert_means_add_up(pipeline);
    }
}

static void send_full_queue(void)
{
    for (int id = 0; id < 300; id++) {
        if (id % 30 % 4 == 2)
            SEND(id, FRAME_ABANDONED, AGE(23), QUEUE(100));
        else
            SEND(id, FRAME_FINISHED, AGE(23), QUEUE(118), NET(30), CODE(13));
    }
}

static void a_full_queue_is_named_with_its_drops(void **state)
{
    (void)state;
    begin(NULL);
    send_full_queue();
    end(300);
    assert_says(
        "A frame takes 184 ms from sensor to result. 118 ms of that it waits in a queue before thread "
        "infer0; 7 of 30 frames a second are dropped.");
    assert_says("takes 43.0 ms, 30.0 ms of it in the model net");
    assert_says("But 70 frames were dropped");
    assert_says("\"abandoned\": 70");
    assert_null(strstr(test.text, "guess"));
}

static void frames_that_nothing_takes_from_a_queue_are_placed_there(void **state)
{
    (void)state;
    begin(NULL);
    for (int id = 0; id < 300; id++) {
        if (id % 25 == 2)
            SEND(id, FRAME_ABANDONED, AGE(23), {KIND_CALL, "resize", 2});
        else
            SEND(id, FRAME_FINISHED, AGE(23), {KIND_CALL, "resize", 2}, QUEUE(10), NET(20));
    }
    end(300);
    assert_says("12 of 300 frames were dropped");
    assert_says("we last saw them on the way into the queue after thread infer0.");
}

static void a_guess_and_an_unknown_age_are_said(void **state)
{
    (void)state;
    begin(NULL);
    test.like.tie = TIE_ORDER;
    test.like.has_age = false;
    for (int id = 0; id < 30; id++)
        SEND(id, FRAME_FINISHED, QUEUE(20), NET(8));
    end(30);
    assert_says("from when the program gets it");
    assert_says("probably waits");
    assert_says("Marks with a frame id");
}

static void an_unseen_queue_gets_no_latency(void **state)
{
    (void)state;
    begin(NULL);
    test.like.tie = TIE_ORDER;
    test.like.queue_unseen = true;
    send_full_queue();
    end(300);
    assert_says("The latency of cam0 is not known. Frames pile up in a queue before thread infer0");
    assert_says("Without that wait, a frame takes about 66.0 ms");
    assert_null(strstr(test.text, "takes 184 ms"));
}

static void a_frame_says_where_it_starts_and_what_it_leaves_out(void **state)
{
    (void)state;
    begin(NULL);
    test.like.source = FRAME_FROM_MARKS;
    test.like.ending = ENDS_AT_LAST_CALL;
    for (int id = 0; id < 30; id++)
        SEND(id, FRAME_FINISHED, AGE(5), NET(8));
    end(30);
    assert_says("takes at least 13.0 ms from sensor to result");
    assert_says("Your code after a frame's last call is left out");
}

static void a_loop_says_how_long_a_sleep_it_leaves_out(void **state)
{
    (void)state;
    begin(NULL);
    test.like.source = FRAME_FROM_LOOP;
    test.like.usual_sleep_ns = 20 * MS;
    for (int id = 0; id < 30; id++)
        SEND(id, FRAME_FINISHED, NET(8));
    end(30);
    assert_says("a regular sleep of 20.0 ms. Add that if it is not the wait for input");
}

static void a_loop_behind_its_camera_gets_old_frames(void **state)
{
    (void)state;
    begin(NULL);
    for (int id = 0; id < 90; id++) {
        if (id % 3 == 1)
            send_steps(id, FRAME_SKIPPED, &(struct step_of_frame){0});
        else
            SEND(id, FRAME_FINISHED, AGE(150), NET(10), CODE(40));
    }
    end(90);
    assert_says("150 ms of that passes before the program gets it; 10 of 30 frames a second are dropped.");
    assert_says("40.0 ms of it in your code after net");
    assert_says("The program falls behind");
}

static void a_slow_topic_and_a_slow_callback_differ(void **state)
{
    for (uint64_t callback_ms = 2; callback_ms < 50; callback_ms += 30) {
        tear_down(state);
        set_up(state);
        begin(NULL);
        test.like.source = FRAME_FROM_TOPIC;
        test.place = WAIT_IN_TOPIC;
        for (int id = 0; id < 30; id++)
            SEND(id, FRAME_FINISHED, {KIND_WAIT, "topic /image", 60},
                 {KIND_CALLBACK, "callback", callback_ms});
        end(30);
        assert_says("waits in topic /image, on its way to detector");
        assert_int_equal(!strstr(test.text, "in the callback for /image of detector"), callback_ms == 2);
        assert_int_equal(!strstr(test.text, "the transport is slow"), callback_ms != 2);
    }
}

static void late_frames_in_a_row_are_one_incident(void **state)
{
    (void)state;
    begin(NULL);
    for (int id = 0; id < 2000; id++)
        SEND(id, FRAME_FINISHED, AGE(5), NET(8), CODE(id == 50 ? 152 : id == 51 ? 90 : 2));
    assert_int_equal(end(2000)->late, 2);
    assert_int_equal(incident_count(), 1);
    assert_says("frame 50 of cam0 took 165 ms (usual 15.0 ms): \"code after net\" grew by 150 ms (thread "
                "infer0); 1 more frame was late");
    assert_says("\"cause\": \"frame\"");
}

static void a_stall_in_a_frame_is_a_gap_only_in_a_loop(void **state)
{
    for (int is_loop = 0; is_loop < 2; is_loop++) {
        tear_down(state);
        set_up(state);
        begin(NULL);
        test.like.source = is_loop ? FRAME_FROM_LOOP : FRAME_FROM_CAMERA;
        for (int id = 0; id < 200; id += id == 100 ? 5 : 1)
            SEND(id, FRAME_FINISHED, NET(8), CODE(id == 100 ? 152 : 2));
        end(200);
        assert_int_equal(incident_count(), 1);
        assert_says(is_loop ? "\"cause\": \"gap\"" : "\"cause\": \"frame\"");
        assert_says(is_loop ? "came after a gap" : "net had no task for 159 ms");
    }
}

static void a_slow_task_explains_its_late_frame(void **state)
{
    (void)state;
    begin(NULL);
    for (int id = 0; id < 100; id++)
        SEND(id, FRAME_FINISHED, AGE(5), NET(id == 50 ? 108 : 8), CODE(2));
    end(100);
    assert_int_equal(incident_count(), 1);
    assert_int_not_equal(test.report->detector.incidents.kept.items[0]->culprit.cause, CAUSE_FRAME);
    assert_says("1 frame was late, taking 115 ms");
}

static void a_filling_queue_and_regular_slow_frames_are_not_late(void **state)
{
    (void)state;
    begin(NULL);
    for (int id = 0; id < 200; id++)
        SEND(id, FRAME_FINISHED, QUEUE(id < 10 ? 0 : 100), CODE(id % 10 == 5 ? 200 : 2));
    assert_int_equal(end(200)->late, 0);
    assert_int_equal(incident_count(), 0);
    assert_says("with most of the extra time in your code after net");
}

static void frames_over_the_deadline_are_counted_and_are_one_incident(void **state)
{
    (void)state;
    begin(&(struct report_options){.deadline_ns = 20 * MS, .from = {MOMENT_SINCE_START, 100 * PERIOD}});
    for (int id = 0; id < 1500; id++)
        SEND(id, FRAME_FINISHED, AGE(5), {KIND_MARK, "decode", 18});
    assert_int_equal(end(1500)->over_deadline, 1400);
    assert_int_equal(incident_count(), 1);
    assert_says("18.0 ms of that in \"decode\"");
}

static void the_main_pipeline_comes_first_and_a_model_selects_its_own(void **state)
{
    for (int run = 0; run < 2; run++) {
        tear_down(state);
        set_up(state);
        begin(&(struct report_options){.model = run ? "other" : NULL});
        for (int id = 0; id < 30; id++) {
            test.like.pipeline = id % 3 ? "loop" : "cam0";
            test.like.source = id % 3 ? FRAME_FROM_LOOP : FRAME_FROM_CAMERA;
            SEND(id, FRAME_FINISHED, {KIND_TASK, id % 3 ? "other" : "net", 8});
        }
        assert_string_equal(end(30)->name, run ? "loop" : "cam0");
        assert_int_equal(test.report->pipeline_count, 2 - run);
    }
}

static void top_has_the_rate_although_frames_come_late_and_in_bursts(void **state)
{
    struct live *live = live_new();
    uint64_t id = 0;
    size_t size;

    (void)state;
    test.sink = live_sink(live);
    sink_send(test.sink, ITEM_START, .start = &(struct capture_start){.time = EPOCH});
    for (uint64_t second = 1; second <= 4; second++) {
        for (uint64_t last = id + (uint64_t[]){0, 6, 50, 1, 40}[second]; id < last; id++)
            SEND(id, FRAME_FINISHED, AGE(5), CODE(8));
        sink_send(test.sink, ITEM_TICK, .tick = EPOCH + second * NS_PER_S);
        free(test.text);

        FILE *to = open_memstream(&test.text, &size);
        live_refresh(live, second < 4, to);
        fclose(to);
        assert_says(second < 4 ? "30.000" : "30.0      0  13.0  13.0  13.0 | code after net");
        assert_null(strstr(test.text, "dropped_per_second"));
    }
    live_free(live);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(stages_keep_their_order_and_add_up_when_frames_differ),
        TEST(endless_names_take_bounded_room),
        TEST(a_full_queue_is_named_with_its_drops),
        TEST(a_guess_and_an_unknown_age_are_said),
        TEST(an_unseen_queue_gets_no_latency),
        TEST(a_frame_says_where_it_starts_and_what_it_leaves_out),
        TEST(a_loop_says_how_long_a_sleep_it_leaves_out),
        TEST(a_loop_behind_its_camera_gets_old_frames),
        TEST(a_slow_topic_and_a_slow_callback_differ),
        TEST(late_frames_in_a_row_are_one_incident),
        TEST(frames_that_nothing_takes_from_a_queue_are_placed_there),
        TEST(a_stall_in_a_frame_is_a_gap_only_in_a_loop),
        TEST(a_slow_task_explains_its_late_frame),
        TEST(a_filling_queue_and_regular_slow_frames_are_not_late),
        TEST(frames_over_the_deadline_are_counted_and_are_one_incident),
        TEST(the_main_pipeline_comes_first_and_a_model_selects_its_own),
        TEST(top_has_the_rate_although_frames_come_late_and_in_bursts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
