/* In the vendor's UCP, a task that is also waited for can be released before its callback runs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "model/decoder/decoder.h"
#include "sources/bpu/events.h"

enum {
    CALLER = 10,
    READER = 11,
    TASK = 0x1000,
    MODEL = 0x2000,
    ARGUMENT = 0x3000,
};

static struct {
    struct stream *stream;
    uint64_t now, callback_at;
    struct task tasks[4];
    size_t count;
} test;

static void keep_task(struct sink *sink, const struct item *item)
{
    (void)sink;
    if (item->kind == ITEM_TASK && test.count < COUNT_OF(test.tasks))
        test.tasks[test.count++] = *item->task;
}

#define SEND(thread, what, ...)                                                                   \
    stream_note(test.stream, NULL, .time = test.now += NS_PER_MS, .pid = CALLER, .tid = (thread), \
                .type = (what), .value = {__VA_ARGS__})

static void build_and_submit(void)
{
    SEND(CALLER, EVENT_UCP_BUILD, ARGUMENT, 0, MODEL);
    SEND(CALLER, EVENT_UCP_ADD_MODEL, TASK, MODEL);
    SEND(CALLER, EVENT_UCP_BUILD | EVENT_RETURN, 0, TASK);
    SEND(CALLER, EVENT_SET_CALLBACK, TASK, ARGUMENT);
    SEND(CALLER, EVENT_UCP_SUBMIT, TASK);
    SEND(CALLER, EVENT_UCP_SUBMIT | EVENT_RETURN, 0);
    SEND(CALLER, EVENT_WAIT, TASK);
}

static void wake_and_release(void)
{
    SEND(CALLER, EVENT_WAIT | EVENT_RETURN, 0);
    SEND(CALLER, EVENT_RELEASE, TASK);
    SEND(CALLER, EVENT_RELEASE | EVENT_RETURN, 0);
}

static void a_released_tasks_callback_does_not_end_the_next(void **state)
{
    struct sink sink = {keep_task};
    struct decoder *decoder = decoder_new(&sink);

    (void)state;
    test.stream = decoder_stream(decoder);
    SEND(0, NOTE_START, 0);
    SEND(0, NOTE_PROCESS, true, true);
    build_and_submit();
    SEND(READER, EVENT_UCP_TASK_DONE, TASK);
    wake_and_release();

    build_and_submit();
    SEND(READER, EVENT_CALLBACK, TASK, 0);
    SEND(READER, EVENT_UCP_TASK_DONE, TASK);
    SEND(READER, EVENT_CALLBACK, TASK, 0);
    test.callback_at = test.now;
    wake_and_release();
    SEND(0, NOTE_END, 0);
    decoder_free(decoder);

    assert_int_equal(test.count, 2);
    assert_string_equal(test.tasks[1].status, STATUS_OK);
    assert_int_equal(test.tasks[1].result, test.callback_at);
}

static void the_time_between_tasks_ends_at_the_submit(void **state)
{
    struct sink sink = {keep_task};
    struct decoder *decoder = decoder_new(&sink);

    (void)state;
    test.count = 0;
    test.stream = decoder_stream(decoder);
    SEND(0, NOTE_START, 0);
    SEND(0, NOTE_PROCESS, true, true);
    for (int i = 0; i < 2; i++) {
        build_and_submit();
        SEND(READER, EVENT_UCP_TASK_DONE, TASK);
        wake_and_release();
    }
    SEND(0, NOTE_END, 0);
    decoder_free(decoder);

    assert_true(test.tasks[1].begin < test.tasks[1].start);
    assert_int_equal(test.tasks[1].between_ns, test.tasks[1].start - test.tasks[0].result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_released_tasks_callback_does_not_end_the_next),
        cmocka_unit_test(the_time_between_tasks_ends_at_the_submit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
