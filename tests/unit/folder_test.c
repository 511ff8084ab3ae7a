#include <stdlib.h>

#include "service_rig.h"

static void incident(void)
{
    rig_task("yolo", 10 * MS, PART_BPU, STATUS_TIMEOUT);
    rig_run("yolo", 2 * NS_PER_S);
}

static void rotation_by_size_loses_and_repeats_no_task(void **state)
{
    (void)state;
    rig_start("continuous = yes\nrotate-size = 64K");
    rig_wait(5 * NS_PER_S);
    assert_answer("", "ls -A traces");
    rig_run("yolo", 40 * NS_PER_S);
    rig_stop();
    assert_in_range(strtol(rig_ask("ls traces | wc -l"), NULL, 10), 8, 16);
    assert_answer("", "find traces -size +64k -type f");
    assert_answer("true",
                  "jq -s 'add | map(select(.cat == \"task\").args.task_id) == [range(1; 2001)]' traces/*");
    assert_answer("true", "jq 'first.name == \"capture_start\" and any(.args.name == \"robot\") and "
                          "last.args.tasks == (map(select(.cat == \"task\")) | length)' traces/* | sort -u");
}

static void rotation_by_time_leaves_no_time_out(void **state)
{
    (void)state;
    rig_start("continuous = yes\nrotate-time = 2s");
    rig_run("yolo", 9 * NS_PER_S);
    rig_stop();
    assert_answer("[2,2,2,2,1]", "jq -sc 'map((last.ts - first.ts) / 1e6)' traces/*");
}

static void only_our_oldest_files_are_deleted(void **state)
{
    (void)state;
    rig_start("continuous = yes\ndisk-budget = 512K");
    rig_ask("echo precious >victim; cd traces; head -c 1M /dev/zero >notes.json; "
            "touch bpu-000001-20200101T000000-slow.json.keep bpu-000001-20200101T000000-mine.json "
            "bpu-140210.json; "
            "ln -s ../victim bpu-000000-20200101T000000-part.json; ln -s ../victim .bputraced-draft-1; "
            "mkdir bpu-000000-20200101T000001-part.json; ls -A >../before; echo [ >.bputraced-draft-2");
    incident();
    for (int i = 0; i < 20; i++) {
        rig_run("yolo", 5 * NS_PER_S);
        assert_in_range(strtol(rig_ask("find traces -type f -name 'bpu-*' | xargs cat | wc -c"), NULL, 10), 1,
                        512 << 10);
    }
    rig_stop();
    assert_answer("", "ls -A traces | comm -13 - before");
    assert_answer("precious", "cat victim");
    assert_answer("1", "ls -A traces | grep -c -e timeout -e draft-2 -e '^bpu-000001-.*part'");
    assert_answer("5000", "jq '[.[].args.task_id] | max - 101' $(ls -d traces/bpu-0*part.json | tail -1)");
}

static void the_growing_part_goes_before_an_old_incident(void **state)
{
    (void)state;
    rig_start("continuous = yes\ndisk-budget = 4M\nbefore = 1s");
    rig_run("yolo", 20 * NS_PER_S);
    rig_ask("head -c $((4194304 - $(cat traces/* | wc -c))) /dev/zero "
            ">traces/bpu-000000-20200101T000000-slow.json");
    rig_task("yolo", 10 * MS, PART_BPU, STATUS_TIMEOUT);
    rig_wait(2 * NS_PER_S);
    assert_answer("slow timeout", "ls traces | sed 's/.*-//; s/.json//' | xargs");
}

static void numbers_go_on_after_a_restart(void **state)
{
    (void)state;
    for (int i = 0; i < 3; i++) {
        rig_start("");
        incident();
        rig_stop();
    }
    assert_answer("000001 000002 000003", "ls traces | cut -d- -f2 | xargs");
}

static void below_the_floor_nothing_is_written_or_deleted(void **state)
{
    (void)state;
    rig_start("");
    incident();
    rig.service->settings.min_free = 1ULL << 60;
    incident();
    incident();
    assert_answer("1", "ls -A traces | wc -l");
    assert_answer("1", "grep -c 'cannot write traces .* min-free' log");
    assert_answer("2", "grep -c 'incident: yolo .* no trace was written' log");
    rig.service->settings.min_free = 0;
    rig_run("yolo", 2 * NS_PER_S);
    incident();
    assert_answer("2", "ls -A traces | wc -l");
    assert_answer("1", "grep -c 'writing traces to .* again' log");
}

static void a_deleted_folder_is_made_again_but_a_link_is_not_followed(void **state)
{
    (void)state;
    rig_start("continuous = yes\nstorm-gap = off");
    incident();
    rig_ask("rm -r traces");
    rig_run("yolo", NS_PER_S);
    incident();
    assert_answer("part timeout", "ls traces | sed 's/.*-//; s/.json//' | xargs");
    assert_answer("1", "grep -c 'was deleted' log");

    rig_ask("rm -r traces; mkdir elsewhere; ln -s elsewhere traces");
    incident();
    incident();
    assert_answer("", "ls -A elsewhere");
    assert_answer("1", "grep -c 'cannot write traces' log");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(rotation_by_size_loses_and_repeats_no_task),
        RIG_TEST(rotation_by_time_leaves_no_time_out),
        RIG_TEST(only_our_oldest_files_are_deleted),
        RIG_TEST(the_growing_part_goes_before_an_old_incident),
        RIG_TEST(numbers_go_on_after_a_restart),
        RIG_TEST(below_the_floor_nothing_is_written_or_deleted),
        RIG_TEST(a_deleted_folder_is_made_again_but_a_link_is_not_followed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
