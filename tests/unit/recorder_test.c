#include <stdlib.h>

#include "service_rig.h"

#define KINDS "ls traces | sed 's/.*-//; s/.json//' | xargs"
#define TASK_IDS "[.[] | select(.cat == \"task\") | .args.task_id]"

static void a_trace_runs_from_before_an_incident_to_after_it(void **state)
{
    (void)state;
    rig_start("slow = 50ms");
    rig_run("yolo", 20 * NS_PER_S);
    assert_answer("", "ls -A traces");
    rig_task("yolo", 90 * MS, PART_QUEUE, STATUS_OK);
    rig_run("yolo", 900 * MS);
    assert_answer("", "ls -A traces");
    rig_run("yolo", 10 * NS_PER_S);

    assert_answer("slow", KINDS);
    assert_answer("[751,1051,301]", "jq -c '" TASK_IDS " | [min, max, length]' traces/*");
    assert_answer("[301,\"slow\"]", "jq -c 'last.args | [.tasks, .reason]' traces/*");
    assert_answer("robot", "jq -r '.[] | select(.name == \"process_name\").args.name' traces/*");
    assert_answer("640", "stat -c %%a traces/*");
    assert_answer("1",
                  "grep -c \"incident: yolo #1001 (pid 77) was slow: 90.0 ms, over 50.0 ms (usual 10.0 ms); "
                  "cause: queue.*; trace: $PWD/$(ls traces/*)$\" log");
    assert_answer("1", "wc -l <log");
}

static void a_multiple_is_of_each_models_own_usual(void **state)
{
    (void)state;
    rig_start("slow = 3x\nsilent = off\n[model lazy]\nslow = off");
    for (int i = 0; i < 40; i++) {
        rig_task("big", i ? 100 * MS : 900 * MS, PART_BPU, STATUS_OK);
        rig_task("small", i == 30 ? 29 * MS : 10 * MS, PART_BPU, STATUS_OK);
        rig_task("lazy", i == 30 ? 500 * MS : 10 * MS, PART_BPU, STATUS_OK);
    }
    assert_int_equal(rig.service->totals.incidents, 0);
    rig_task("small", 31 * MS, PART_CPU, STATUS_OK);
    rig_stop();
    assert_answer("1", "grep -c 'small #121 .* over 30.0 ms .* cause: cpu' log");
}

static void a_stuck_task_is_told_once_and_shown_as_partial(void **state)
{
    (void)state;
    rig_start("slow = 50ms");
    rig_run("yolo", 2 * NS_PER_S);
    rig_hang("yolo");
    rig_wait(1500 * MS);
    assert_answer("stuck", KINDS);
    assert_answer("partial", "jq -r '.[] | select(.args.task_id == 101).args.status // empty' traces/*");
    rig_wait(60 * NS_PER_S);
    sink_send(service_sink(rig.service), ITEM_TASK, .task = &rig.hung);
    assert_int_equal(rig.service->totals.incidents, 1);
}

static void a_first_task_can_be_stuck_before_anything_is_usual(void **state)
{
    (void)state;
    rig_start("slow = 3x");
    rig_hang("yolo");
    rig_wait(9 * NS_PER_S);
    assert_answer("", KINDS);
    rig_wait(3 * NS_PER_S);
    assert_answer("stuck", KINDS);
}

static void lost_events_make_no_task_stuck(void **state)
{
    (void)state;
    rig_start("slow = 50ms");
    rig_hang("yolo");
    sink_send(service_sink(rig.service), ITEM_LOSS, .loss = &(struct loss){.time = rig.now + 1, .events = 5});
    rig_wait(20 * NS_PER_S);
    assert_answer("", KINDS);
}

static void failures_silence_and_death_are_incidents(void **state)
{
    const char *const statuses[] = {STATUS_CANCELLED, "HB_DNN_RUN_TASK_FAILED", STATUS_TIMEOUT};

    (void)state;
    rig_start("");
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        rig_task("yolo", 10 * MS, PART_BPU, statuses[i]);
        rig_run("yolo", 2 * NS_PER_S);
    }
    rig_wait(60 * NS_PER_S);
    rig_task("depth", 10 * MS, PART_BPU, STATUS_PARTIAL);
    sink_send(service_sink(rig.service), ITEM_EXIT, .exit = &(struct process_exit){rig.now, RIG_PID, 1});
    rig_stop();
    assert_answer("error timeout silent death", KINDS);
    assert_answer("4", "grep -c -e 'yolo .* failed with HB_DNN_RUN_TASK_FAILED' -e 'yolo .* timeout' "
                       "-e 'yolo .* fell silent' -e 'depth .* died with 1 task' log");
}

static void a_clean_exit_and_a_rhythm_are_no_silence(void **state)
{
    (void)state;
    rig_start("storm-gap = off");
    for (int burst = 0; burst < 30; burst++) {
        rig_run("yolo", NS_PER_S);
        rig_wait(3 * NS_PER_S);
    }
    rig_run("yolo", NS_PER_S);
    sink_send(service_sink(rig.service), ITEM_EXIT, .exit = &(struct process_exit){rig.now, RIG_PID, 0});
    rig_wait(60 * NS_PER_S);
    assert_in_range(rig.service->totals.incidents, 1, 8);
}

static void storm(uint64_t ns)
{
    for (uint64_t end = rig.now + ns; rig.now < end; rig_run("yolo", 100 * MS))
        rig_task("yolo", 90 * MS, PART_BPU, STATUS_OK);
}

static void a_storm_is_merged_and_counted_and_keeps_its_first_trace(void **state)
{
    (void)state;
    rig_start("slow = 50ms\ndisk-budget = 300K");
    storm(600 * NS_PER_S);
    assert_int_equal(rig.service->totals.incidents, 3000);
    assert_int_equal(rig.service->disk.traces, 6);
    assert_answer("1", "jq '" TASK_IDS " | min' traces/bpu-000001-*");
    assert_answer("", "find traces -name 'bpu-000002-*'");
    assert_in_range(strtol(rig_ask("cat traces/* | wc -c"), NULL, 10), 200 << 10, 300 << 10);

    rig_task("yolo", 200 * MS, PART_BPU, STATUS_OK);
    rig_run("yolo", 40 * NS_PER_S);
    assert_int_equal(rig.service->disk.traces, 7);
    assert_answer("1", "grep -c 'storm is over: yolo had 3,001 incidents' log");
    assert_answer("3001", "sed -n 's/.*; \\([0-9]*\\) more incidents merged.*/\\1/p; s/,//g; "
                          "s/.*of which \\([0-9]*\\) .*/\\1/p' log | jq -s 'add + 7'");
}

static void a_small_memory_or_budget_still_keeps_the_incident(void **state)
{
    const char *const configs[] = {"slow = 50ms\nmemory = 256K\nbefore = 1h\nafter = 1h",
                                   "slow = 50ms\ndisk-budget = 64K\nbefore = 1h\nafter = 5m"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        rig_start(configs[i]);
        rig_run("yolo", 400 * NS_PER_S);

        int id = rig_task("yolo", 90 * MS, PART_BPU, STATUS_OK);
        rig_run("yolo", 400 * NS_PER_S);
        assert_answer("true", "jq '" TASK_IDS " | min < %d and max > %d' traces/*; rm traces/*", id, id);
        rig_stop();
    }
}

static void annotations_reach_an_incident_and_the_continuous_parts(void **state)
{
    (void)state;
    rig_start("slow = 50ms\ncontinuous = yes");
    rig_wait(NS_PER_S);
    for (enum item_kind kind = ITEM_SPAN; kind <= ITEM_FLOW; kind++) {
        struct track thread = {RIG_PID, RIG_PID};
        struct annotation mark = {CATEGORY_MARK, "decode", thread, thread, rig.now, rig.now, .frame_id = 9};

        sink_send(service_sink(rig.service), kind, .annotation = &mark);
    }
    rig_task("yolo", 90 * MS, PART_QUEUE, STATUS_OK);
    rig_stop();
    assert_answer("part slow", KINDS);
    assert_answer("Xisf Xisf", "jq -r 'map(select(.args.frame_id == 9).ph) | add' traces/* | xargs");
}

static void a_trace_too_large_to_wait_in_memory_is_whole(void **state)
{
    (void)state;
    rig_start("slow = 50ms\nbefore = 400s");
    rig_run("yolo", 300 * NS_PER_S);
    rig_task("yolo", 90 * MS, PART_QUEUE, STATUS_OK);
    rig_stop();
    assert_answer("1", "find traces -size +4M | wc -l");
    assert_answer("15001", "jq '" TASK_IDS " | length' traces/*");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_trace_runs_from_before_an_incident_to_after_it),
        RIG_TEST(a_multiple_is_of_each_models_own_usual),
        RIG_TEST(a_stuck_task_is_told_once_and_shown_as_partial),
        RIG_TEST(a_first_task_can_be_stuck_before_anything_is_usual),
        RIG_TEST(lost_events_make_no_task_stuck),
        RIG_TEST(failures_silence_and_death_are_incidents),
        RIG_TEST(a_clean_exit_and_a_rhythm_are_no_silence),
        RIG_TEST(a_storm_is_merged_and_counted_and_keeps_its_first_trace),
        RIG_TEST(a_small_memory_or_budget_still_keeps_the_incident),
        RIG_TEST(a_trace_too_large_to_wait_in_memory_is_whole),
        RIG_TEST(annotations_reach_an_incident_and_the_continuous_parts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
