/* The start and the end of tracing cut tasks short. That must not show as trouble of the program. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "analysis/report/state.h"
#include "model/decoder/decoder.h"
#include "sources/bpu/events.h"

enum {
    PID = 10,
    TASK = 0x1000,
    MODEL = 0x2000,
    ARGUMENT = 0x3000,
};

static struct {
    struct report *report;
    struct decoder *decoder;
    uint64_t now;
} test;

#define SEND_TEXT(text, what, ...)                                                                         \
    stream_note(decoder_stream(test.decoder), text, .time = test.now += NS_PER_MS, .pid = PID, .tid = PID, \
                .type = (what), .value = {__VA_ARGS__})
#define SEND(what, ...) SEND_TEXT(NULL, what, __VA_ARGS__)

static int begin_capture(void **state)
{
    (void)state;
    test.report = report_new(NULL);
    test.decoder = decoder_new(report_sink(test.report));
    SEND(NOTE_START, 0);
    SEND_TEXT("app", NOTE_PROCESS, true, false);
    SEND_TEXT("yolo", NOTE_MODEL_NAME, MODEL, false);
    return 0;
}

static int free_capture(void **state)
{
    (void)state;
    decoder_free(test.decoder);
    report_free(test.report);
    return 0;
}

static void build(uint64_t adds_to)
{
    SEND(EVENT_UCP_BUILD, ARGUMENT, adds_to, MODEL);
    SEND(EVENT_UCP_ADD_MODEL, TASK, MODEL);
    SEND(EVENT_UCP_BUILD | EVENT_RETURN, 0, TASK);
}

static void submit(void)
{
    SEND(EVENT_UCP_SUBMIT, TASK);
    SEND(EVENT_UCP_SUBMIT | EVENT_RETURN, 0);
}

static void finish(void)
{
    SEND(EVENT_WAIT, TASK);
    SEND(EVENT_WAIT | EVENT_RETURN, 0);
    SEND(EVENT_RELEASE, TASK);
    SEND(EVENT_RELEASE | EVENT_RETURN, 0);
}

static void run_tasks(int count)
{
    for (int i = 0; i < count; i++) {
        build(0);
        submit();
        finish();
    }
}

static void assert_only_model_has(uint64_t ok, uint64_t cut)
{
    assert_int_equal(test.report->models.list.count, 1);
    assert_string_equal(test.report->models.list.items[0]->name, "yolo");
    assert_int_equal(test.report->models.list.items[0]->counters.by_status[KIND_OK], ok);
    assert_int_equal(test.report->cut_tasks, cut);
    assert_int_equal(test.report->tasks, ok + cut);
}

static void pieces_of_tasks_are_ignored_while_probes_go_live(void **state)
{
    (void)state;
    SEND(NOTE_ATTACHING, test.now + 20 * NS_PER_MS);
    for (int i = 0; i < 3; i++)
        SEND(EVENT_UCP_ADD_MODEL, TASK, MODEL);
    build(0);
    submit();
    SEND(EVENT_RELEASE, TASK);
    test.now += 20 * NS_PER_MS;
    run_tasks(5);
    SEND(NOTE_END, 0);
    assert_only_model_has(5, 0);
}

static void tasks_cut_by_the_attach_make_no_model(void **state)
{
    (void)state;
    finish();
    submit();
    finish();
    build(TASK);
    submit();
    finish();
    run_tasks(5);
    SEND(NOTE_END, 0);
    assert_only_model_has(5, 3);
}

static uint64_t incidents_of_exit(uint64_t hang_ns)
{
    run_tasks(30);
    build(0);
    submit();
    SEND(EVENT_WAIT, TASK);

    uint64_t exit_began = test.now + hang_ns;
    test.now = exit_began + NS_PER_S / 2;
    SEND(NOTE_EXIT, false, exit_began);
    SEND(NOTE_END, 0);
    return incidents_count(&test.report->detector.incidents);
}

static void a_slow_exit_is_no_incident(void **state)
{
    (void)state;
    assert_int_equal(incidents_of_exit(NS_PER_MS), 0);
}

static void a_hang_before_the_exit_is_one(void **state)
{
    (void)state;
    assert_int_equal(incidents_of_exit(NS_PER_S), 1);
}

static void events_of_unknown_types_change_nothing(void **state)
{
    static const uint16_t unknown[] = {0, 15, 31, 44, 127, 255, 44 | EVENT_RETURN, 0x222};
    uint64_t started_at = test.now;

    (void)state;
    run_tasks(5);
    SEND(NOTE_TICK, 0);
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        stream_note(decoder_stream(test.decoder), NULL, .time = 99 * NS_PER_S + started_at, .pid = PID,
                    .type = unknown[i]);
    SEND(NOTE_END, 0);
    assert_only_model_has(5, 0);
    assert_true(test.report->length_ns < NS_PER_S);
}

#define CAPTURE_TEST(test) cmocka_unit_test_setup_teardown(test, begin_capture, free_capture)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CAPTURE_TEST(pieces_of_tasks_are_ignored_while_probes_go_live),
        CAPTURE_TEST(tasks_cut_by_the_attach_make_no_model),
        CAPTURE_TEST(a_slow_exit_is_no_incident),
        CAPTURE_TEST(a_hang_before_the_exit_is_one),
        CAPTURE_TEST(events_of_unknown_types_change_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
