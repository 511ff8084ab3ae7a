#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "formats/input/read.h"
#include "formats/layout/encoder.h"
#include "formats/layout/writer.h"
#include "formats/perfetto/schema.h"
#include "lib/base/path.h"

#define MANY (3 * CHUNK_EVENT_LIMIT)

static const struct event_style style = {.category = LITERAL("mark")};

/* What was written, by its frame_id. */
static struct written {
    uint64_t begin, end;
    char name[48];
    bool was_read;
} spans[MANY + 1];
static size_t span_count;
static int fd;
static struct output *output;
static struct encoder *encoder;

static void write_span(uint32_t thread, const char *name, uint64_t begin, uint64_t end)
{
    struct field_value id = {ARG_FRAME_ID, ARGUMENT_INTEGER, {++span_count}};
    struct argument text = {name, ARGUMENT_TEXT, .text = name};

    spans[span_count] = (struct written){.begin = begin, .end = end};
    snprintf(spans[span_count].name, sizeof(spans[0].name), "%s", name);
    encoder->slice(encoder, &(struct trace_event){&style, {7, thread}, begin, name, NULL, &id, 1, &text, 1},
                   end);
}

static void check_span(struct sink *sink, const struct item *item)
{
    (void)sink;
    if (item->kind != ITEM_SPAN)
        return;

    const struct annotation *got = item->annotation;
    assert_in_range(got->frame_id, 1, span_count);
    struct written *sent = &spans[got->frame_id];
    assert_false(sent->was_read);
    assert_int_equal(got->begin, sent->begin);
    assert_int_equal(got->end, sent->end);
    assert_string_equal(got->name, sent->name);
    assert_int_equal(got->argument_count, 1);
    assert_string_equal(got->arguments[0].key, sent->name);
    assert_string_equal(got->arguments[0].text, sent->name);
    sent->was_read = true;
}

static const struct event_style meta = {.category = LITERAL("meta")};

static void begin_trace(void)
{
    struct field_value format = {ARG_FORMAT, ARGUMENT_INTEGER, {TRACE_FORMAT}};

    span_count = 0;
    fd = memfd_create("trace", MFD_CLOEXEC);
    encoder = perfetto_encoder_new(output = output_adopt(dup(fd), NULL));
    encoder->start(encoder,
                   &(struct trace_event){&meta, .time = 1, "capture_start", NULL, &format, 1, NULL, 0});
}

static void all_comes_back(void)
{
    encoder->finish(encoder, &(struct trace_event){&meta, .time = NS_PER_S, .name = "capture_end"});
    encoder->free(encoder);
    assert_int_equal(output_close(output), 0);
    assert_true(read_file(descriptor_path(fd).text, &(struct sink){check_span}, READ_EVERYTHING));
    close(fd);
    for (size_t i = 1; i <= span_count; i++)
        assert_true(spans[i].was_read);
}

/* With so few times, slices are empty, touch, begin together and cross, within chunks and between them. */
static void slices_keep_their_times_in_any_order(void **state)
{
    unsigned seed = 1;

    (void)state;
    begin_trace();
    for (int i = 0; i < 5000; i++) {
        uint64_t begin = 10 + rand_r(&seed) % 12;

        write_span(1 + i % 2, "span", begin, begin + rand_r(&seed) % 4);
        if (rand_r(&seed) % 8 == 0)
            encoder->flush(encoder);
    }
    all_comes_back();
}

static void more_texts_and_threads_than_the_tables_hold(void **state)
{
    char name[48];

    (void)state;
    begin_trace();
    for (int i = 0; i < MANY; i++) {
        snprintf(name, sizeof(name), "\"\n\\\xe5\xb8\xa7%d", i);
        write_span(1 + i, name, 100 + i, 200 + i);
    }
    all_comes_back();
}

static void a_users_key_is_not_taken_for_one_of_ours(void **state)
{
    (void)state;
    begin_trace();
    write_span(1, KEY_MOVED, 10, 20);
    write_span(1, KEY_CROSSES, 15, 25);
    all_comes_back();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_keep_their_times_in_any_order),
        cmocka_unit_test(more_texts_and_threads_than_the_tables_hold),
        cmocka_unit_test(a_users_key_is_not_taken_for_one_of_ours),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
