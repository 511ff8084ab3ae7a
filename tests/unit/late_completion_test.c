/* UCP gives no time for the end of an FC, and the thread that reports the end may have to wait for a CPU. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "model/decoder/decoder.h"
#include "sources/bpu/events.h"

#define MS NS_PER_MS

enum {
    CALLER = 10,
    SCHEDULER,
    READER,
    TASK = 0x1000,
    MODEL = 0x2000,
    OPERATOR = 0x3000,
};

static struct {
    struct stream *stream;
    uint64_t now;
    uint64_t run_ns;
} test;

static void keep_run(struct sink *sink, const struct item *item)
{
    (void)sink;
    if (item->kind == ITEM_RUN)
        test.run_ns = item->run->end - item->run->start;
}

#define SEND(thread, what, ...)                                                                   \
    stream_note(test.stream, NULL, .time = test.now += NS_PER_US, .pid = CALLER, .tid = (thread), \
                .type = (what), .value = {__VA_ARGS__})

static void run_task(uint64_t bpu_ns, uint64_t wait_ns, bool preempted)
{
    uint64_t off_since = test.now;

    SEND(CALLER, EVENT_UCP_BUILD, 1, 0, MODEL);
    SEND(CALLER, EVENT_UCP_ADD_MODEL, TASK, MODEL);
    SEND(CALLER, EVENT_UCP_BUILD | EVENT_RETURN, 0, TASK);
    SEND(CALLER, EVENT_UCP_SUBMIT, TASK);
    SEND(CALLER, EVENT_UCP_SUBMIT | EVENT_RETURN, 0);
    SEND(CALLER, EVENT_WAIT, TASK);
    SEND(SCHEDULER, EVENT_UCP_OP_START, OPERATOR);
    SEND(SCHEDULER, EVENT_UCP_OP_BOUND, OPERATOR);
    SEND(SCHEDULER, EVENT_UCP_HAND_OVER, 1);
    SEND(SCHEDULER, EVENT_UCP_OP_START | EVENT_RETURN, 0);
    test.now += bpu_ns + wait_ns;
    SEND(READER, NOTE_OFF_CPU, off_since, preempted, wait_ns, wait_ns, true);
    SEND(READER, EVENT_UCP_OP_DONE, OPERATOR);
    SEND(READER, EVENT_UCP_TASK_DONE, TASK);
    SEND(CALLER, EVENT_WAIT | EVENT_RETURN, 0);
    SEND(CALLER, EVENT_RELEASE, TASK);
    SEND(CALLER, EVENT_RELEASE | EVENT_RETURN, 0);
}

static void decode(uint64_t bpu_ns, uint64_t wait_ns, bool preempted)
{
    struct sink sink = {keep_run};
    struct decoder *decoder = decoder_new(&sink);

    test.stream = decoder_stream(decoder);
    SEND(0, NOTE_START, 0);
    SEND(0, NOTE_PROCESS, true, true);
    SEND(0, NOTE_SWITCHES, true);
    run_task(bpu_ns, 0, false);
    run_task(bpu_ns, wait_ns, preempted);
    SEND(0, NOTE_END, 0);
    decoder_free(decoder);
}

static void the_wait_of_a_woken_reader_is_no_bpu_time(void **state)
{
    (void)state;
    decode(50 * MS, 600 * MS, false);
    assert_int_equal(test.run_ns / MS, 50);
}

static void an_unsure_wait_changes_nothing(void **state)
{
    (void)state;
    decode(50 * MS, 600 * MS, true);
    assert_int_equal(test.run_ns / MS, 650);
    decode(50 * MS, 5 * MS, false);
    assert_int_equal(test.run_ns / MS, 55);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_wait_of_a_woken_reader_is_no_bpu_time),
        cmocka_unit_test(an_unsure_wait_changes_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
