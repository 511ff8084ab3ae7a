/* Trouble that is steady or creeps up. Each kind has a healthy twin, which must not get its verdict. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "analysis/report/findings.h"
#include "lib/base/names.h"

#define MS NS_PER_MS
#define EPOCH NS_PER_S
#define PID 7
#define CALLER_NS (MS / 10)

/* A task of one segment. Times are in ms; without `bpu`, it never runs. */
struct shape {
    const char *model;
    double schedule, queue, bpu, estimate, own_code, held;
    double reader_wait; /* for a CPU */
    int core, priority;
    uint32_t thread;
    bool partial_split, unreleased, driver_times;
};

static struct {
    struct report *report;
    struct finding finding;
    char *text;
    int64_t id;
    uint64_t end; /* of the capture, for the tasks that are not released */
} test;

static int forget(void **state)
{
    (void)state;
    finding_free(&test.finding);
    report_free(test.report);
    free(test.text);
    memset(&test, 0, sizeof(test));
    return 0;
}

static void begin(void)
{
    forget(NULL);
    test.report = report_new(NULL);
    sink_send(report_sink(test.report), ITEM_START, .start = &(struct capture_start){.time = EPOCH});
}

static void end(uint64_t time)
{
    sink_send(report_sink(test.report), ITEM_END, .end = &(struct capture_end){.time = time});
}

static uint64_t ns(double ms)
{
    return (uint64_t)(ms * MS);
}

/* Returns when a caller that waits for it submits the next. */
static uint64_t submit(uint64_t start, struct shape shape)
{
    struct step fc = {
        .core = shape.core, .begin = start + ns(shape.schedule), .estimate_ns = ns(shape.estimate)};
    struct task task = {
        .pid = PID,
        .thread = PID + shape.thread,
        .id = test.id++,
        .model = name_from(shape.model ? shape.model : "net"),
        .status = shape.bpu > 0 ? STATUS_OK : STATUS_PARTIAL,
        .has_request = true,
        .priority = shape.priority,
        .pairing = PAIRING_EXACT,
        .split_partial = shape.partial_split,
        .begin = start,
        .start = start,
        .end = test.end,
        .has_between = true,
        .between_ns = CALLER_NS + ns(shape.own_code),
        .part_ns = {[PART_SCHEDULE] = ns(shape.schedule),
                    [PART_QUEUE] = ns(shape.queue),
                    [PART_BPU] = ns(shape.bpu)},
        .states = {.has_wait = true,
                   .waiter = shape.reader_wait > 0 ? PID : 0,
                   .wait_ns = ns(shape.reader_wait),
                   .has_between = true,
                   .between_running_ns = CALLER_NS + ns(shape.own_code)},
        .steps = &fc,
        .step_count = 1,
    };

    if (shape.bpu > 0) {
        fc.start = fc.begin + ns(shape.queue);
        task.result = fc.end = fc.start + ns(shape.bpu);
        fc.noticed = fc.end + shape.driver_times;
    }
    if (shape.bpu > 0 && !shape.unreleased)
        task.end = task.release = task.result + ns(shape.held);
    sink_send(report_sink(test.report), ITEM_TASK, .task = &task);
    if (shape.bpu > 0)
        sink_send(report_sink(test.report), ITEM_RUN,
                  .run = &(struct run){shape.core, PID, task.id, task.model, fc.start, fc.end, 0});
    return task.result + task.between_ns;
}

static uint64_t repeat(uint64_t now, int count, struct shape shape)
{
    while (count-- > 0)
        now = submit(now, shape);
    return now;
}

/* Several threads keep one core full. */
static uint64_t fill_core(int count, uint32_t threads, struct shape shape)
{
    shape.queue = (threads - 1) * shape.bpu - 0.1;
    for (int i = 0; i < count; i++) {
        shape.thread = i % threads;
        submit(EPOCH + i * ns(shape.bpu), shape);
    }
    return EPOCH + (count + threads - 1) * ns(shape.bpu);
}

static void refuse(uint64_t time)
{
    struct task task = {.pid = PID,
                        .thread = PID,
                        .id = test.id++,
                        .model = name_from("net"),
                        .status = "TASK_NUM_EXCEED_LIMIT",
                        .refused = true,
                        .begin = time,
                        .end = time};

    task_set_steps(&task, NULL, 0);
    sink_send(report_sink(test.report), ITEM_TASK, .task = &task);
}

static void read_sensor(const char *name, uint64_t time, int64_t value)
{
    sink_send(report_sink(test.report), ITEM_COUNTER,
              .counter = &(struct counter){COUNTER_BOARD, 0, name, time, value * 1000});
}

static bool has_reason(const char *model, enum reason reason)
{
    finding_free(&test.finding);
    if (finding_make(&test.finding, test.report, models_find(&test.report->models, model)))
        return finding_has_reason(&test.finding, reason);
    test.finding = (struct finding){0};
    return false;
}

static void assert_says(const char *text, const char *words)
{
    if (!text || !strstr(text, words))
        fail_msg("'%s' is not in '%s'", words, text);
}

static void assert_main(const char *model, enum reason reason, const char *words)
{
    assert_true(has_reason(model, reason));
    assert_int_equal(test.finding.reasons[0], reason);
    assert_says(test.finding.text, words);
}

/* The text of the worst incident with that cause, or "". */
static const char *incident_of(enum cause cause)
{
    array_for_each(incident, &test.report->detector.incidents.kept) {
        if ((*incident)->culprit.cause != cause)
            continue;
        free(test.text);
        return test.text = incident_text(*incident);
    }
    return "";
}

static void a_drift_has_its_true_ends_in_fixed_memory(void **state)
{
    static const int counts[] = {1000, 50000};

    (void)state;
    for (const int *count = counts; count < counts + COUNT_OF(counts); count++) {
        uint64_t now = EPOCH;

        begin();
        for (int i = 0; i < *count; i++)
            now = submit(
                now, (struct shape){.bpu = 25 + 70.0 * i / *count, .estimate = 25, .partial_split = true});
        end(now);
        assert_says(incident_of(CAUSE_DRIFT), *count == 1000
                                                  ? "its BPU time grew 3.7 times"
                                                  : "its BPU time grew 3.8 times, from 25.0 ms to 95.0 ms");
        assert_in_range(models_find(&test.report->models, "net")->trend.samples.capacity, 1, 256);
        assert_false(has_reason("net", REASON_UNSEEN_PROCESS));
        assert_false(has_reason("net", REASON_BACKLOG));
    }
}

static void the_callers_own_code_can_drift(void **state)
{
    uint64_t now = EPOCH;

    (void)state;
    begin();
    for (int i = 0; i < 500; i++)
        now = submit(now, (struct shape){.bpu = 10, .own_code = 10 + i / 20.0});
    end(now);
    assert_says(incident_of(CAUSE_DRIFT), "its caller's CPU time between tasks grew");
}

static void noise_a_step_a_wave_and_a_speed_up_are_no_drift(void **state)
{
    (void)state;
    for (int kind = 0; kind < 5; kind++) {
        uint64_t now = EPOCH;

        begin();
        for (int i = 0; i < 2000; i++) {
            const double bpu[] = {5 + i * 7919 % 31, i < 900 ? 10 : 30, 10 + i % 700 / 20.0, 50 - i / 50.0,
                                  20 + i / 1000.0};

            now = submit(now, (struct shape){.bpu = bpu[kind]});
        }
        end(now);
        assert_string_equal(incident_of(CAUSE_DRIFT), "");
    }
}

static void a_rise_among_the_first_tasks_is_an_incident(void **state)
{
    (void)state;
    for (int before = 20; before <= 200; before += 60) {
        begin();
        end(repeat(repeat(EPOCH, before, (struct shape){.bpu = 10}), 150, (struct shape){.bpu = 20}));
        assert_int_equal(test.report->detector.incidents.kept.count, 1);
        assert_int_equal(test.report->detector.incidents.kept.items[0]->culprit.task.id, before);
        assert_says(incident_of(CAUSE_BPU), "for 20.0 ms (usual 10.0 ms)");
    }

    uint64_t now = EPOCH;
    begin();
    for (int phase = 0; phase < 20; phase++)
        now = repeat(now, 20, (struct shape){.bpu = phase % 2 ? 20 : 10});
    end(now);
    assert_int_equal(test.report->detector.incidents.kept.count, 0);
}

static void run_at_clock(const char *part, int64_t mhz, struct shape shape)
{
    bool is_bpu = strcmp(part, "BPU") == 0;

    begin();
    read_sensor(is_bpu ? "BPU 0 highest clock (MHz)" : "CPU 0 highest clock (MHz)", EPOCH, 1000);
    read_sensor(is_bpu ? "BPU 0 clock (MHz)" : "CPU 0 clock (MHz)", EPOCH, mhz);
    end(repeat(EPOCH, 100, shape));
}

static void a_clock_below_its_highest_is_named(void **state)
{
    (void)state;
    run_at_clock("BPU", 500, (struct shape){.bpu = 24, .estimate = 10, .partial_split = true});
    assert_main("net", REASON_THROTTLED, "The BPU clock was at 500 of 1000 MHz.");
    assert_false(has_reason("net", REASON_UNSEEN_PROCESS));
    run_at_clock("BPU", 996, (struct shape){.bpu = 10});
    assert_false(has_reason("net", REASON_THROTTLED));
    /* The CPUs have little to do. */
    run_at_clock("CPU", 300, (struct shape){.bpu = 10});
    assert_false(has_reason("net", REASON_THROTTLED));
}

static void run_beside_untraced_user(int64_t users, double slow_ms)
{
    begin();
    read_sensor(UNTRACED_USERS_SENSOR, EPOCH, users);
    end(repeat(repeat(EPOCH, 1, (struct shape){.bpu = 5}), 100, (struct shape){.bpu = slow_ms}));
}

static void without_an_estimate_an_untraced_user_of_the_device_is_named(void **state)
{
    (void)state;
    run_beside_untraced_user(1, 45);
    assert_main("net", REASON_UNSEEN_PROCESS, "but the fastest took 5.0 ms");
    run_beside_untraced_user(1, 5);
    assert_main("net", REASON_CORE_BUSY, "A process that is not traced has the BPU open");
    run_beside_untraced_user(0, 45);
    assert_false(has_reason("net", REASON_UNSEEN_PROCESS));
}

static void run_beside_busy_model(int its_priority, struct shape shape)
{
    begin();
    test.end = fill_core(200, 4, (struct shape){.model = "busy", .bpu = 10, .priority = its_priority});
    submit(EPOCH, shape);
    end(test.end + ns(shape.bpu));
}

static void a_model_behind_higher_priorities_is_starved(void **state)
{
    (void)state;
    run_beside_busy_model(200, (struct shape){.queue = 2030, .bpu = 10});
    assert_main("net", REASON_STARVED,
                "busy (priority 200) takes 99% of the BPU. A task waits 2.0 s for a core. Raise");
    assert_false(has_reason("busy", REASON_STARVED));
    run_beside_busy_model(200, (struct shape){0});
    assert_main("net", REASON_STARVED, "1 task had not run after 2.0 s");
    run_beside_busy_model(0, (struct shape){.queue = 2030, .bpu = 10});
    assert_false(has_reason("net", REASON_STARVED));
    run_beside_busy_model(200, (struct shape){.queue = 30, .bpu = 10});
    assert_false(has_reason("net", REASON_STARVED));
}

/* A negative load is a board with one core. */
static void run_beside_core(int64_t its_load, uint32_t threads)
{
    begin();
    read_sensor("BPU 0 load, by the driver (%)", EPOCH, 100);
    if (its_load >= 0)
        read_sensor("BPU 1 load, by the driver (%)", EPOCH, its_load);
    end(threads > 1 ? fill_core(200, threads, (struct shape){.bpu = 20})
                    : repeat(EPOCH, 200, (struct shape){.bpu = 20}));
}

static void an_idle_core_is_named_if_tasks_wait_for_one(void **state)
{
    (void)state;
    run_beside_core(0, 4);
    assert_main("net", REASON_IDLE_CORE, "core 1 is idle");
    assert_in_range(test.finding.reachable_rate, 95, 100);
    run_beside_core(90, 4);
    assert_false(has_reason("net", REASON_IDLE_CORE));
    run_beside_core(-1, 4);
    assert_false(has_reason("net", REASON_IDLE_CORE));
    run_beside_core(0, 1);
    assert_false(has_reason("net", REASON_IDLE_CORE));
}

static void run_alone(struct shape shape)
{
    begin();
    end(repeat(EPOCH, 50, shape));
}

static void a_time_far_above_the_estimate_points_to_an_unseen_process(void **state)
{
    (void)state;
    run_alone((struct shape){.bpu = 125, .estimate = 5, .partial_split = true});
    assert_main("net", REASON_UNSEEN_PROCESS,
                "probably holds the core: a task takes 125 ms there, 25.0 times");
    run_alone((struct shape){.bpu = 125, .estimate = 5});
    assert_false(has_reason("net", REASON_UNSEEN_PROCESS));
    run_alone((struct shape){.bpu = 7, .estimate = 5, .partial_split = true});
    assert_false(has_reason("net", REASON_UNSEEN_PROCESS));
}

static void steady_time_in_the_runtime_is_unseen_work(void **state)
{
    uint64_t now = EPOCH;

    (void)state;
    run_alone((struct shape){.schedule = 148, .bpu = 380});
    assert_main("net", REASON_UNSEEN_WORK, "148 ms in the runtime that no probe explains, probably");
    assert_says(test.finding.next, "flame");
    assert_in_range(100 * test.finding.reachable_rate, 255, 264);
    run_alone((struct shape){.schedule = 148, .bpu = 380, .reader_wait = 145});
    assert_false(has_reason("net", REASON_UNSEEN_WORK));
    run_alone((struct shape){.schedule = 0.3, .bpu = 1});
    assert_false(has_reason("net", REASON_UNSEEN_WORK));

    begin();
    for (int i = 0; i < 50; i++)
        now = submit(now, (struct shape){.schedule = i == 30 ? 500 : 0.1, .bpu = 10});
    end(now);
    assert_false(has_reason("net", REASON_UNSEEN_WORK));
}

/* A task of 20 ms comes at each interval. One is refused if it would wait too long. */
static void run_paced(double interval, double longest_wait)
{
    double free_at = 0;

    begin();
    for (int i = 0; i < 200; i++) {
        double now = i * interval, queue = MAX(0, free_at - now);

        if (queue > longest_wait) {
            refuse(EPOCH + ns(now));
            continue;
        }
        submit(EPOCH + ns(now), (struct shape){.queue = queue, .bpu = 20});
        free_at = now + queue + 20;
    }
    end(EPOCH + ns(free_at));
}

static void more_submits_than_results_are_a_backlog(void **state)
{
    (void)state;
    run_paced(16, 10000);
    assert_main("net", REASON_BACKLOG, "Tasks come at 62.5/s and complete at 50.0/s");
    run_paced(10, 200);
    assert_main("net", REASON_BACKLOG, "refused 90 of 200 submits");
    run_paced(21, 200);
    assert_false(has_reason("net", REASON_BACKLOG));
    begin();
    end(fill_core(200, 16, (struct shape){.bpu = 20}));
    assert_false(has_reason("net", REASON_BACKLOG));
}

static void handles_that_are_never_released_are_a_leak(void **state)
{
    (void)state;
    begin();
    test.end = EPOCH + 3 * NS_PER_S;
    for (int i = 0; i < 100; i++)
        submit(EPOCH + i * (20 * MS), (struct shape){.bpu = 5, .unreleased = i % 10 == 0});
    end(test.end);
    assert_true(has_reason("net", REASON_LEAK));
    assert_says(test.finding.text, "10 tasks were never released");

    begin();
    test.end = EPOCH + 200 * MS;
    refuse(repeat(EPOCH, 32, (struct shape){.bpu = 5, .unreleased = true}));
    end(test.end);
    assert_main("net", REASON_LEAK, "32 tasks were never released, and the runtime refused 1 submit");

    /* Each result is kept for a second, and the capture ends in the middle of that. */
    begin();
    test.end = EPOCH + 5 * NS_PER_S;
    for (int i = 0; i < 100; i++)
        submit(EPOCH + i * (50 * MS), (struct shape){.bpu = 5, .held = 1000, .unreleased = i >= 80});
    end(test.end);
    assert_false(has_reason("net", REASON_LEAK));
}

static void run_with_one(struct shape odd)
{
    const struct shape usual = {.bpu = 50};

    begin();
    end(repeat(submit(repeat(EPOCH, 30, usual), odd), 30, usual));
}

static void a_completion_that_was_read_late_is_not_blamed_on_the_bpu(void **state)
{
    (void)state;
    run_with_one((struct shape){.bpu = 650, .reader_wait = 600});
    assert_string_equal(incident_of(CAUSE_BPU), "");
    assert_says(incident_of(CAUSE_PICKUP), "probably finished on time, but thread 7 waited 600 ms for a CPU");
    run_with_one((struct shape){.bpu = 650, .reader_wait = 100});
    assert_says(incident_of(CAUSE_BPU), "held core 0 for 650 ms");
    run_with_one((struct shape){.bpu = 650, .reader_wait = 600, .driver_times = true});
    assert_says(incident_of(CAUSE_BPU), "held core 0 for 650 ms");
}

#define TEST(name) cmocka_unit_test_teardown(name, forget)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_drift_has_its_true_ends_in_fixed_memory),
        TEST(the_callers_own_code_can_drift),
        TEST(noise_a_step_a_wave_and_a_speed_up_are_no_drift),
        TEST(a_rise_among_the_first_tasks_is_an_incident),
        TEST(a_clock_below_its_highest_is_named),
        TEST(without_an_estimate_an_untraced_user_of_the_device_is_named),
        TEST(a_model_behind_higher_priorities_is_starved),
        TEST(an_idle_core_is_named_if_tasks_wait_for_one),
        TEST(a_time_far_above_the_estimate_points_to_an_unseen_process),
        TEST(steady_time_in_the_runtime_is_unseen_work),
        TEST(more_submits_than_results_are_a_backlog),
        TEST(handles_that_are_never_released_are_a_leak),
        TEST(a_completion_that_was_read_late_is_not_blamed_on_the_bpu),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
