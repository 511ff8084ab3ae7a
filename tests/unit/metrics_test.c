#include <stdio.h>

#include "service_rig.h"

#define VALUE(series) "grep -F 'bputraced_" series " ' m.prom | grep -v '^#' | sed 's/.* //'"

static void counts_and_buckets_are_exact(void **state)
{
    (void)state;
    rig_start("metrics = m.prom\nslow = 50ms");
    rig_run("yolo", 2 * NS_PER_S);
    rig_task("yolo", 51 * MS, PART_QUEUE, STATUS_OK);
    rig_task("yolo", 10 * MS, PART_BPU, "HB_DNN_RUN_TASK_FAILED");
    sink_send(service_sink(rig.service), ITEM_RUN,
              .run = &(struct run){.core = 1, .model = "yolo", .start = rig.now - 250 * MS, .end = rig.now});
    sink_send(service_sink(rig.service), ITEM_LOSS, .loss = &(struct loss){.time = rig.now, .events = 9});
    rig_stop();
    assert_answer("102", VALUE("tasks_total{model=\"yolo\"}"));
    assert_answer("1", VALUE("task_errors_total{model=\"yolo\",status=\"error\"}"));
    assert_answer("1", VALUE("incidents_total{model=\"yolo\",trigger=\"slow\"}"));
    assert_answer("0", VALUE("task_latency_seconds_bucket{model=\"yolo\",le=\"0.007\"}"));
    assert_answer("100", VALUE("task_latency_seconds_bucket{model=\"yolo\",le=\"0.01\"}"));
    assert_answer("101", VALUE("task_latency_seconds_bucket{model=\"yolo\",le=\"0.1\"}"));
    assert_answer("1.051000000", VALUE("task_latency_seconds_sum{model=\"yolo\"}"));
    assert_answer("0.050000000", VALUE("task_part_seconds_sum{model=\"yolo\",part=\"queue\"}"));
    assert_answer("0.25", VALUE("core_busy_seconds_total{core=\"1\"}"));
    assert_answer("9", VALUE("lost_events_total"));
    assert_answer("1", VALUE("traces_written_total"));
    assert_answer("m.prom 644", "stat -c '%%n %%a' m.prom*");
}

static void odd_names_stay_text_and_make_no_series_twice(void **state)
{
    const char *const names[] = {"a\"} 1\nb", "back\\", "half\xe4", "half\xe5", "\xe4\xba\xba"};

    (void)state;
    rig_start("metrics = m.prom");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        rig_task(names[i], 10 * MS, PART_BPU, STATUS_OK);
    rig_stop();
    assert_answer("ok", "promtool check metrics <m.prom 2>&1 && echo ok");
    assert_answer("", "sed 's/ [^ ]*$//' m.prom | sort | uniq -d");
    assert_answer("2", VALUE("tasks_total{model=\"half\xef\xbf\xbd\"}"));
}

static void labels_are_bounded_and_idle_ones_are_reused(void **state)
{
    char name[24];

    (void)state;
    rig_start("metrics = m.prom\nmetrics-interval = 1m");
    for (int i = 0; i < 2000; i++) {
        sprintf(name, "model%d", i);
        rig_task(name, 10 * MS, PART_BPU, STATUS_OK);
    }
    rig_wait(3700 * NS_PER_S);
    assert_answer("1936", VALUE("tasks_total{model=\"(other)\"}"));
    rig_task(name, 10 * MS, PART_BPU, STATUS_OK);
    rig_stop();
    assert_answer("1", VALUE("tasks_total{model=\"model1999\"}"));
    assert_answer("65", "grep -c ^bputraced_tasks_total m.prom");
}

static void a_sensor_expires_15_s_after_its_last_reading(void **state)
{
    (void)state;
    rig_start("metrics = m.prom\nmetrics-interval = 1s");
    sink_send(
        service_sink(rig.service), ITEM_COUNTER,
        .counter = &(struct counter){
            .kind = COUNTER_BOARD, .name = "BPU temperature (C)", .time = rig.now, .thousandths = 71500});
    rig_run("yolo", 14 * NS_PER_S);
    assert_answer("71.5", VALUE("board_sensor{sensor=\"BPU temperature (C)\"}"));
    rig_run("yolo", 3 * NS_PER_S);
    assert_answer("0", "grep -c ^bputraced_board_sensor m.prom");
}

static void a_link_in_the_files_place_is_left_alone(void **state)
{
    (void)state;
    rig_start("metrics = m.prom");
    rig_ask("echo precious >victim; ln -sf victim m.prom");
    rig_wait(10 * NS_PER_S);
    assert_answer("precious", "cat m.prom");
    assert_answer("1", "grep -c 'cannot write metrics .* not a regular file' log");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(counts_and_buckets_are_exact),
        RIG_TEST(odd_names_stay_text_and_make_no_series_twice),
        RIG_TEST(labels_are_bounded_and_idle_ones_are_reused),
        RIG_TEST(a_sensor_expires_15_s_after_its_last_reading),
        RIG_TEST(a_link_in_the_files_place_is_left_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
