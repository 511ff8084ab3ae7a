#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "model/decoder/decoder.h"
#include "model/item.h"

static int names_sent;

static void count_names(struct sink *sink, const struct item *item)
{
    (void)sink;
    names_sent += item->kind == ITEM_NAME && item->naming->thread;
}

static void hit(struct stream *stream, const char name[EVENT_NAME_SIZE])
{
    struct event event = {.type = EVENT_PROBE, .pid = 1, .tid = 2};

    memcpy(event.thread_name, name, EVENT_NAME_SIZE);
    stream->take(stream, &event);
}

static void bytes_after_the_name_are_no_new_name(void **state)
{
    struct sink sink = {count_names};
    struct decoder *decoder = decoder_new(&sink);
    struct stream *stream = decoder_stream(decoder);

    (void)state;
    stream_note(stream, "app", .type = NOTE_PROCESS, .pid = 1, .value = {true});
    hit(stream, "worker\0old text");
    hit(stream, "worker\0new text");
    assert_int_equal(names_sent, 1);
    hit(stream, "worker2\0and all");
    assert_int_equal(names_sent, 2);
    decoder_free(decoder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(bytes_after_the_name_are_no_new_name)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
