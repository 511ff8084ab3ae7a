#include <stdlib.h>
#include <string.h>

#include "lib/base/names.h"
#include "model/stage.h"
#include "service_rig.h"

/* What the installed file changes. */
#define INSTALLED "slow = 3x\nleast-delay = 20ms\nmetrics = m.prom\n"
#define KINDS "ls traces | sed 's/.*-//; s/.json//' | xargs"
#define VALUE(series) "grep -F 'bputraced_" series " ' m.prom | grep -v '^#' | sed 's/.* //'"

static uint64_t random_below(uint64_t limit)
{
    static unsigned short seed[3] = {1, 2, 3};

    return nrand48(seed) % limit;
}

/* A round of 10 ms in a task, `extra_ns` of the program's own code, and 23 ms of waiting. */
static void run_frame(const char *pipeline, uint64_t extra_ns)
{
    static uint64_t id;
    struct track thread = {RIG_PID, RIG_PID};
    uint64_t begin = rig.now;

    rig_task("yolo", 10 * MS, PART_BPU, STATUS_OK);
    rig_wait(extra_ns);

    struct frame_stage stages[] = {
        {KIND_TASK, TIE_EXACT, name_from("yolo"), thread, begin, .end = begin + 10 * MS},
        {KIND_OTHER, TIE_EXACT, name_from("code after yolo"), thread, begin + 10 * MS, .end = rig.now}};
    rig_send(&(struct item){ITEM_FRAME, .frame = &(struct frame){.pipeline = name_from(pipeline),
                                                                 .pid = RIG_PID,
                                                                 .id = ++id,
                                                                 .count = 1,
                                                                 .begin = begin,
                                                                 .end = rig.now,
                                                                 .stages = stages,
                                                                 .stage_count = COUNT_OF(stages)}});
    rig_wait(13 * MS);
}

static void run_frames(int count)
{
    while (count-- > 0)
        run_frame("camera", 0);
}

static void end_process(void)
{
    rig_send(&(struct item){ITEM_EXIT, .exit = &(struct process_exit){rig.now, RIG_PID, 0}});
    rig_wait(10 * NS_PER_S);
}

static void ten_healthy_minutes_write_nothing(void **state)
{
    (void)state;
    rig_start(INSTALLED);
    rig_task("yolo", 900 * MS, PART_BPU, STATUS_OK);
    rig_wait(500 * MS);
    for (uint64_t end = rig.now + 600 * NS_PER_S; rig.now < end;) {
        run_frame("camera", random_below(random_below(100) ? 8 * MS : 40 * MS));
        /* The scene has no box for 1 s in every 10. */
        if (rig.now / NS_PER_S % 10)
            rig_task("classifier", random_below(200) ? 2 * MS : 15 * MS, PART_BPU, STATUS_OK);
    }
    rig_wait(1500 * MS);
    end_process();
    assert_answer("", KINDS);
    assert_in_range(rig.service->totals.incidents, 1, 200);
}

static void random_arrivals_and_bursts_have_no_gap(void **state)
{
    (void)state;
    rig_start(INSTALLED);
    for (int run = 0; run < 40; run++) {
        for (uint64_t end = rig.now + 15 * NS_PER_S; rig.now < end;) {
            rig_task("server", 2 * MS, PART_BPU, STATUS_OK);
            while (random_below(10 + 2 * run))
                rig_wait(MS);
        }
        end_process();
    }
    for (int burst = 0; burst < 200; burst++) {
        rig_run("boxes", 60 * MS);
        rig_wait(140 * MS);
    }
    end_process();
    assert_answer("", KINDS);
}

static void each_gap_has_a_trace_among_many_small_delays(void **state)
{
    (void)state;
    rig_start(INSTALLED);
    for (int i = 0; i < 20; i++) {
        rig_run("yolo", 2 * NS_PER_S);
        rig_task("yolo", 35 * MS, PART_SCHEDULE, STATUS_OK);
        rig_run("yolo", 200 * MS);
        rig_wait(150 * MS);
    }
    rig_run("yolo", 2 * NS_PER_S);
    assert_answer("20", "ls traces/*-gap.json | wc -l");
    assert_answer("20", "grep -c 'had a gap: no task for 160 ms, and 170 ms from one start to the next "
                        "(usual 20.0 ms); cause: gap.*; trace: ' log");
}

static void each_long_task_has_a_trace_too(void **state)
{
    (void)state;
    rig_start(INSTALLED);
    for (int i = 0; i < 20; i++) {
        rig_run("yolo", 2 * NS_PER_S);
        rig_task("yolo", 160 * MS, PART_BPU, STATUS_OK);
    }
    rig_stop();
    assert_answer("20", "ls traces/*-slow.json | wc -l");
    assert_answer("20", "wc -l <log");
}

static void a_new_rate_is_learned(void **state)
{
    (void)state;
    rig_start(INSTALLED);
    rig_run("boxes", 100 * NS_PER_S);
    for (int burst = 0; burst < 100; burst++) {
        rig_run("boxes", 60 * MS);
        rig_wait(burst == 90 ? 500 * MS : 140 * MS);
    }
    rig_stop();
    assert_answer("gap gap", KINDS);
    assert_answer("1", "tail -n 1 log | grep -c 'no task for 510 ms'");
}

static void a_silence_has_its_true_length(void **state)
{
    (void)state;
    rig_start("silent = 50ms\nstorm-gap = off");
    for (int i = 0; i < 11; i++) {
        rig_run("yolo", 1500 * MS + i * 20 * MS);
        rig_wait(150 * MS);
    }
    rig_run("yolo", 2 * NS_PER_S);
    assert_answer("11", "grep -c 'fell silent: no task for 160 ms' log");
    rig_wait(4990 * MS);
    rig_run("yolo", 2 * NS_PER_S);
    assert_answer("2",
                  "grep -c -e 'no task for 1.* s so far' -e 'runs again. It had no task for 5.0* s' log");
    rig_wait(500 * MS);
    assert_int_equal(rig.service->totals.incidents, 12);
    /* A program that hangs and is then killed. */
    end_process();
    assert_int_equal(rig.service->totals.incidents, 13);
}

static void without_least_delay_a_small_delay_has_its_trace(void **state)
{
    (void)state;
    rig_start("slow = 1.5x");
    rig_run("yolo", 2 * NS_PER_S);
    rig_task("yolo", 18 * MS, PART_BPU, STATUS_OK);
    rig_stop();
    assert_answer("slow", KINDS);
}

static void a_user_who_switched_silence_off_gets_no_gap(void **state)
{
    (void)state;
    rig_start("silent = off\n[model asked]\ngap = 100ms");
    run_frames(100);
    run_frame("camera", 300 * MS);
    run_frames(100);
    assert_answer("", KINDS);
    rig_run("asked", 100 * MS);
    rig_wait(100 * MS);
    rig_run("asked", 2 * NS_PER_S);
    assert_answer("gap", KINDS);
}

static void a_late_frame_and_its_gap_are_one_incident(void **state)
{
    (void)state;
    rig_start(INSTALLED);
    run_frames(100);
    run_frame("camera", 150 * MS);
    run_frames(100);
    rig_send(
        &(struct item){ITEM_FRAME, .frame = &(struct frame){"camera", .fate = FRAME_SKIPPED, .count = 4}});
    assert_int_equal(rig.service->totals.incidents, 1);
    rig_stop();
    assert_answer("frame", KINDS);
    assert_answer("1", "grep -c 'camera frame [0-9]* (pid 77) was late: 170 ms, .*(usual 20.0 ms); cause: "
                       "frame: code after yolo took 160 ms; trace' log");
    assert_answer("1", "jq --arg name \"$(grep -o 'frame [0-9]\\+' log)\" 'map(select(.name == $name and "
                       "(.dur | round) == 170000)) | length' traces/*");
    assert_answer("201", VALUE("frames_total{pipeline=\"camera\"}"));
    assert_answer("4", VALUE("frames_dropped_total{pipeline=\"camera\"}"));
    assert_answer("1", VALUE("frames_late_total{pipeline=\"camera\"}"));
    assert_answer("1", VALUE("incidents_total{trigger=\"frame\"}"));
    assert_answer("200", VALUE("frame_latency_seconds_bucket{pipeline=\"camera\",le=\"0.02\"}"));
    assert_answer("2.16", VALUE("frame_stage_seconds_total{pipeline=\"camera\",stage=\"code after yolo\"}"));
}

static void a_gap_inside_a_camera_frame_has_the_cause_frame(void **state)
{
    struct alarm alarm = {TRIGGER_GAP,
                          "yolo",
                          RIG_PID,
                          NO_TASK,
                          .value_ns = 155 * MS,
                          .usual_ns = 33 * MS,
                          .cause = "gap",
                          .interval_ns = 164 * MS,
                          .frame = {"cam", 80, 172 * MS, 22 * MS, "code after yolo", 153 * MS}};
    char *text = alarm_text(&alarm);

    (void)state;
    assert_string_equal(text, "yolo (pid 77) had a gap: no task for 155 ms; cause: frame: cam frame 80 was "
                              "late: 172 ms (usual 22.0 ms), and code after yolo took 153 ms");
    free(text);
    alarm.frame.is_guessed = true;
    assert_non_null(strstr(text = alarm_text(&alarm), "(usual 33.0 ms); cause: gap"));
    assert_null(strstr(text, "frame"));
    free(text);
}

static void a_deadline_holds_from_the_first_frame_and_labels_are_bounded(void **state)
{
    (void)state;
    rig_start(INSTALLED "[model camera7]\nlate-frame = 25ms");
    for (int i = 0; i < 100; i++) {
        char name[32];

        snprintf(name, sizeof(name), "camera%d", i);
        run_frame(name, 6 * MS);
    }
    rig_stop();
    assert_answer("1", "grep -c 'camera7 frame .* was late: 26.0 ms, over 25.0 ms' log");
    assert_answer("17", "grep -c ^bputraced_frames_total m.prom");
    assert_answer("84", VALUE("frames_total{pipeline=\"(other)\"}"));
}

static void take_for_rig(struct sink *sink, const struct item *item)
{
    (void)sink;
    rig_send(item);
}

static void a_failed_allocation_is_an_incident(void **state)
{
    struct stage stage = {
        STAGE_ALLOCATE, "hbSysAllocMem", {RIG_PID, RIG_PID}, .bytes = 3 << 20, .caller = "keep"};

    (void)state;
    rig_start(INSTALLED);
    for (int i = 0; i < 2; i++) {
        rig_wait(2 * NS_PER_S);
        assert_answer("", KINDS);
        stage.begin = stage.end = rig.now;
        stage.error = i ? "ENOMEM" : NULL;
        stage_send(&(struct sink){take_for_rig}, &stage);
    }
    rig_stop();
    assert_answer("memory", KINDS);
    assert_answer("1", VALUE("shared_memory_allocations_total"));
    assert_answer("1", VALUE("shared_memory_failures_total"));
    assert_answer(
        "1", "grep -c 'hbSysAllocMem .* could not allocate 3.. MB of shared memory for keep: ENOMEM' log");
}

static void a_shortened_trace_keeps_its_stuck_task(void **state)
{
    (void)state;
    rig_start("disk-budget = 64K\nstuck = 2s\nafter = 3s\nsilent = off");
    rig_run("other", 5 * NS_PER_S);
    rig_hang("yolo");
    rig_run("other", 3500 * MS);
    rig_send(&(struct item){ITEM_TASK, .task = &rig.hung});
    rig.hung.start = 0;
    rig_run("other", 2 * NS_PER_S);
    assert_answer(
        "partial",
        "jq -r '.[] | select(.cat == \"task\" and .name == \"yolo\").args.status // empty' traces/*");
}

static void slow_tasks_do_not_push_a_gap_off_the_disk(void **state)
{
    (void)state;
    rig_start(INSTALLED "disk-budget = 1M\nstorm-gap = off");
    rig_run("yolo", 3 * NS_PER_S);
    rig_wait(150 * MS);
    for (int i = 0; i < 30; i++) {
        rig_run("yolo", 3 * NS_PER_S);
        rig_task("yolo", 40 * MS, PART_QUEUE, STATUS_OK);
    }
    rig_stop();
    assert_answer("1", "ls traces | grep -c -e 000001-.*-gap -e 000002-");
    assert_answer("1", "ls traces | grep -c gap");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(ten_healthy_minutes_write_nothing),
        RIG_TEST(random_arrivals_and_bursts_have_no_gap),
        RIG_TEST(each_gap_has_a_trace_among_many_small_delays),
        RIG_TEST(each_long_task_has_a_trace_too),
        RIG_TEST(a_new_rate_is_learned),
        RIG_TEST(a_silence_has_its_true_length),
        RIG_TEST(without_least_delay_a_small_delay_has_its_trace),
        RIG_TEST(a_user_who_switched_silence_off_gets_no_gap),
        RIG_TEST(a_late_frame_and_its_gap_are_one_incident),
        cmocka_unit_test(a_gap_inside_a_camera_frame_has_the_cause_frame),
        RIG_TEST(a_deadline_holds_from_the_first_frame_and_labels_are_bounded),
        RIG_TEST(a_failed_allocation_is_an_incident),
        RIG_TEST(a_shortened_trace_keeps_its_stuck_task),
        RIG_TEST(slow_tasks_do_not_push_a_gap_off_the_disk),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
