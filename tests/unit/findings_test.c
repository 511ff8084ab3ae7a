#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "analysis/report/findings.h"
#include "lib/base/names.h"

#define MS NS_PER_MS
#define PID 7

/* What a thread does before a task, and how the task goes. */
struct turn {
    const char *model;
    uint32_t thread;
    uint64_t running_ns, waiting_ns, asleep_ns, schedule_ns, queue_ns, bpu_ns, pickup_ns;
    uint32_t pid;
    bool no_states, no_wakeups, split_partial;
};

static struct report *report;
static struct finding finding;
static uint64_t now;
static int64_t last_id;

static int begin(void **state)
{
    (void)state;
    report = report_new(NULL);
    now = NS_PER_S;
    finding = (struct finding){0};
    sink_send(report_sink(report), ITEM_START,
              .start = &(struct capture_start){.time = now, .command = "app -v"});
    return 0;
}

static int end(void **state)
{
    (void)state;
    finding_free(&finding);
    report_free(report);
    return 0;
}

static void send_run(const char *model, uint64_t start, uint64_t ns)
{
    sink_send(
        report_sink(report), ITEM_RUN,
        .run = &(struct run){
            .pid = PID, .task_id = NO_TASK, .model = name_from(model), .start = start, .end = start + ns});
}

static void take_turn(struct turn turn)
{
    uint64_t between_ns = turn.running_ns + turn.waiting_ns + turn.asleep_ns, start = now + between_ns;
    struct task task = {
        .pid = turn.pid ? turn.pid : PID,
        .thread = turn.thread ? turn.thread : PID + 1,
        .id = ++last_id,
        .model = name_from(turn.model ? turn.model : "net"),
        .status = STATUS_OK,
        .pairing = PAIRING_EXACT,
        .split_partial = turn.split_partial,
        .begin = start,
        .start = start,
        .has_between = true,
        .between_ns = between_ns,
        .part_ns = {[PART_SCHEDULE] = turn.schedule_ns,
                    [PART_QUEUE] = turn.queue_ns,
                    [PART_BPU] = turn.bpu_ns,
                    [PART_PICKUP] = turn.pickup_ns},
        .states = {.has_wait = !turn.no_states && !turn.no_wakeups,
                   .has_between = !turn.no_states,
                   .between_running_ns = turn.running_ns,
                   .between_waiting_ns = turn.waiting_ns},
    };

    now = task.result = task.release = task.end =
        start + turn.schedule_ns + turn.queue_ns + turn.bpu_ns + turn.pickup_ns;
    task_set_steps(&task, NULL, 0);
    sink_send(report_sink(report), ITEM_TASK, .task = &task);
    send_run(task.model, start + turn.schedule_ns + turn.queue_ns, turn.bpu_ns);
}

static void repeat(struct turn turn)
{
    for (int i = 0; i < 100; i++)
        take_turn(turn);
}

static void conclude(const char *why_it_ended)
{
    sink_send(report_sink(report), ITEM_END,
              .end = &(struct capture_end){.time = now, .reason = why_it_ended});
    assert_true(finding_make(&finding, report, models_find(&report->models, "net")));
}

static void assert_says(const char *words)
{
    if (!strstr(finding.text, words))
        fail_msg("\"%s\" is not in: %s", words, finding.text);
}

static void assert_reasons(size_t count, const enum reason *reasons)
{
    assert_int_equal(finding.reason_count, count);
    assert_memory_equal(finding.reasons, reasons, count * sizeof(*reasons));
}

static void a_sleep_that_makes_up_for_slow_tasks_is_input(void **state)
{
    (void)state;
    for (uint64_t i = 0; i < 100; i++)
        take_turn((struct turn){
            .running_ns = 20 * MS, .asleep_ns = (i % 2 ? 9 : 7) * MS, .bpu_ns = (i % 2 ? 13 : 11) * MS});
    conclude("signal");
    assert_reasons(1, (enum reason[]){REASON_INPUT});
    assert_says("net runs at 25.0/s. It is paced by its input at 25.0/s, with 8.0 ms to spare");
}

static void the_idle_start_of_a_capture_does_not_slow_the_input(void **state)
{
    (void)state;
    now += 150 * MS;
    for (uint64_t i = 0; i < 100; i++)
        take_turn((struct turn){.asleep_ns = (i % 2 ? 29 : 27) * MS, .bpu_ns = (i % 2 ? 13 : 11) * MS});
    conclude("signal");
    assert_says("net runs at 24.1/s. It is paced by its input, which comes every 40.0 ms,");
}

static void a_pause_is_no_time_to_spare(void **state)
{
    (void)state;
    for (uint64_t i = 0; i < 100; i++)
        take_turn((struct turn){.asleep_ns = (i == 50 ? 2027
                                              : i % 2 ? 29
                                                      : 27) *
                                             MS,
                                .bpu_ns = (i % 2 ? 13 : 11) * MS});
    conclude("signal");
    assert_says("which comes every 40.0 ms,");
    assert_in_range(finding.spare_ns, 26 * MS, 30 * MS);
}

static void tasks_that_are_submitted_together_follow_one_sleep(void **state)
{
    (void)state;
    for (uint64_t i = 0; i < 100; i++) {
        uint64_t idle_from = now, asleep_ns = (i % 2 ? 29 : 27) * MS, bpu_ns = (i % 2 ? 13 : 11) * MS;

        take_turn((struct turn){.asleep_ns = asleep_ns, .bpu_ns = bpu_ns});
        now = idle_from;
        take_turn((struct turn){.asleep_ns = asleep_ns, .running_ns = 1000, .bpu_ns = bpu_ns - 1000});
    }
    conclude("signal");
    assert_in_range(report->callers.list.items[0]->rounds.count, 95, 100);
}

static void processes_that_share_a_camera_are_no_restarts(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < 400; i++)
        take_turn((struct turn){
            .pid = 100 + i % 4, .thread = 200 + i % 4, .asleep_ns = i % 4 ? 0 : 92 * MS, .bpu_ns = 2 * MS});
    conclude("signal");
    assert_says("net runs at 40.0/s.");
}

static void a_stall_does_not_slow_the_input(void **state)
{
    (void)state;
    for (uint64_t i = 0; i < 100; i++)
        take_turn((struct turn){.asleep_ns = (i % 2 ? 29 : 27) * MS,
                                .bpu_ns = (i == 50 ? 711
                                           : i % 2 ? 13
                                                   : 11) *
                                          MS});
    conclude("signal");
    assert_says("net runs at 21.3/s. It is paced by its input, which comes every 40.0 ms,");
}

/* The loop needs 50 ms for a frame. */
static void run_behind_camera(uint64_t period_ns)
{
    uint64_t start = now;

    for (uint64_t i = 0; i < 100; i++) {
        take_turn((struct turn){.running_ns = 40 * MS, .bpu_ns = 10 * MS});

        struct frame_stage stage = {
            KIND_TASK, TIE_EXACT, name_from("net"), {PID, PID + 1}, start + i * period_ns, .end = now};
        sink_send(report_sink(report), ITEM_FRAME,
                  .frame =
                      &(struct frame){name_from("cam"), FRAME_FROM_CAMERA, .pid = PID, .id = i, .count = 1,
                                      .begin = stage.begin, .end = now, .stages = &stage, .stage_count = 1});
    }
    conclude("signal");
}

static void no_more_is_promised_than_the_camera_gives(void **state)
{
    (void)state;
    run_behind_camera(40 * MS);
    assert_says("With no time between tasks, it could reach 25.0/s. Its input comes no faster than that.");
}

static void a_camera_of_unknown_rate_is_a_condition(void **state)
{
    (void)state;
    run_behind_camera(50 * MS);
    assert_says("/s. Its input may not come that fast.");
}

static void short_gaps_between_models_do_not_hide_the_input(void **state)
{
    (void)state;
    for (uint64_t i = 0; i < 100; i++) {
        take_turn((struct turn){
            .asleep_ns = (i % 2 ? 32 : 28) * MS, .bpu_ns = (i % 2 ? 14 : 10) * MS, .no_states = true});
        take_turn((struct turn){.model = "other", .running_ns = 3 * MS, .bpu_ns = 5 * MS, .no_states = true});
    }
    conclude("signal");
    assert_reasons(1, (enum reason[]){REASON_INPUT});
    assert_says("at 20.0/s, with up to 33.");
}

static void a_sleep_that_tells_nothing_has_both_reasons(void **state)
{
    (void)state;
    repeat((struct turn){.asleep_ns = 30 * MS, .bpu_ns = 10 * MS});
    conclude("signal");
    assert_reasons(2, (enum reason[]){REASON_INPUT, REASON_BLOCKED});
    assert_says("does not tell whether it waits for input");
    assert_string_equal(finding.next, "sudo bputraced flame -t 8 --off-cpu");
}

static void without_wakeups_it_is_only_off_the_cpu(void **state)
{
    (void)state;
    repeat((struct turn){.asleep_ns = 30 * MS, .bpu_ns = 10 * MS, .no_wakeups = true});
    conclude("exit");
    assert_reasons(1, (enum reason[]){REASON_NOT_MEASURED});
    assert_says("A wait between tasks sets its rate");
    assert_says("100% off the CPU. This kernel does not tell");
    assert_string_equal(finding.next, "sudo bputraced flame --off-cpu -- app -v");
}

static void without_states_no_code_is_blamed(void **state)
{
    (void)state;
    repeat((struct turn){.running_ns = 30 * MS, .bpu_ns = 10 * MS, .no_states = true});
    now += 5 * NS_PER_S;
    conclude("signal");
    assert_reasons(1, (enum reason[]){REASON_NOT_MEASURED});
    assert_says("net runs at 25.0/s while in use");
    assert_says("30.0 ms of every 40.0 ms between tasks. Thread states are not known");
    assert_string_equal(finding.next, "sudo bputraced flame -p 7");
}

static void a_process_that_may_have_ended_is_not_named_in_the_next_command(void **state)
{
    (void)state;
    sink_send(report_sink(report), ITEM_START, .start = &(struct capture_start){.time = now});
    repeat((struct turn){.running_ns = 30 * MS, .bpu_ns = 10 * MS});
    now += 5 * NS_PER_S;
    conclude("signal");
    assert_string_equal(finding.next, "sudo bputraced flame -a");
}

static void a_wait_for_a_cpu_is_not_the_users_code(void **state)
{
    (void)state;
    repeat((struct turn){.running_ns = 5 * MS, .waiting_ns = 25 * MS, .bpu_ns = 10 * MS});
    conclude("signal");
    assert_reasons(1, (enum reason[]){REASON_CPU_CONTENTION});
    assert_says("With a CPU to itself, it could reach 66.7/s");
}

static void a_free_bpu_only_removes_the_queue(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        send_run("other", now, 13 * MS);
        take_turn((struct turn){.running_ns = 10 * MS, .queue_ns = 3 * MS, .bpu_ns = 17 * MS});
    }
    conclude("signal");
    assert_reasons(2, (enum reason[]){REASON_CORE_BUSY, REASON_OWN_CODE});
    assert_says("With the BPU to itself, it could reach 37.0/s. Your code limits it too");
}

static void a_warm_up_on_one_thread_does_not_join_two_loops(void **state)
{
    (void)state;
    take_turn((struct turn){.thread = PID, .bpu_ns = 10 * MS});
    take_turn((struct turn){.thread = PID, .model = "other", .bpu_ns = 200 * MS});
    repeat((struct turn){.running_ns = 30 * MS, .bpu_ns = 10 * MS});
    conclude("signal");
    assert_says("thread 8 spends 30.0 ms of every 40.0 ms");
    assert_null(strstr(finding.text, "other"));
}

static void threads_that_come_and_go_take_no_more_memory(void **state)
{
    (void)state;
    for (uint32_t thread = 100; thread < 3000; thread++) {
        take_turn((struct turn){.thread = thread, .running_ns = 25 * MS, .bpu_ns = 10 * MS});
        take_turn((struct turn){.thread = thread, .model = "other", .bpu_ns = 5 * MS});
    }
    conclude("signal");
    assert_in_range(report->callers.list.count, 1, 256);
    assert_says("the program spends 25.0 ms of every 40.0 ms between tasks");
}

static void a_failed_wait_is_no_time_between_tasks(void **state)
{
    (void)state;
    repeat((struct turn){.bpu_ns = 10 * MS});
    sink_send(
        report_sink(report), ITEM_CALL,
        .call = &(struct call){CALL_WAIT, PID, PID + 1, now, now + 3 * NS_PER_S, ++last_id, "TIMEOUT", NULL});
    take_turn((struct turn){.asleep_ns = 3 * NS_PER_S, .bpu_ns = 10 * MS});
    conclude("signal");
    assert_reasons(1, (enum reason[]){REASON_FAILED_TASKS});
    assert_says("they take 75% of the time");
    assert_int_equal(models_find(&report->models, "net")->between.max, 0);
}

static size_t count_notes(void)
{
    sentence_list notes = report_notes(report);

    array_for_each(note, &notes)
        free(*note);
    free(notes.items);
    return notes.count;
}

static void a_partial_split_is_noted_once_the_bpu_time_varies(void **state)
{
    (void)state;
    repeat((struct turn){.bpu_ns = 10 * MS, .split_partial = true});
    assert_int_equal(count_notes(), 0);
    repeat((struct turn){.bpu_ns = 15 * MS, .split_partial = true});
    assert_int_equal(count_notes(), 1);
}

static void scheduling_is_not_counted_as_waking_up(void **state)
{
    (void)state;
    repeat((struct turn){.schedule_ns = 8 * MS, .bpu_ns = 2 * MS, .pickup_ns = 10 * MS});
    conclude("signal");
    assert_says("10.0 ms of every 20.0 ms pass between the end of the work and the caller's waking up. "
                "Without that, it could reach 100/s.");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_sleep_that_makes_up_for_slow_tasks_is_input),
        TEST(the_idle_start_of_a_capture_does_not_slow_the_input),
        TEST(a_pause_is_no_time_to_spare),
        TEST(tasks_that_are_submitted_together_follow_one_sleep),
        TEST(processes_that_share_a_camera_are_no_restarts),
        TEST(a_stall_does_not_slow_the_input),
        TEST(no_more_is_promised_than_the_camera_gives),
        TEST(a_camera_of_unknown_rate_is_a_condition),
        TEST(short_gaps_between_models_do_not_hide_the_input),
        TEST(a_sleep_that_tells_nothing_has_both_reasons),
        TEST(without_wakeups_it_is_only_off_the_cpu),
        TEST(without_states_no_code_is_blamed),
        TEST(a_process_that_may_have_ended_is_not_named_in_the_next_command),
        TEST(a_wait_for_a_cpu_is_not_the_users_code),
        TEST(a_free_bpu_only_removes_the_queue),
        TEST(a_warm_up_on_one_thread_does_not_join_two_loops),
        TEST(threads_that_come_and_go_take_no_more_memory),
        TEST(a_failed_wait_is_no_time_between_tasks),
        TEST(a_partial_split_is_noted_once_the_bpu_time_varies),
        TEST(scheduling_is_not_counted_as_waking_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
