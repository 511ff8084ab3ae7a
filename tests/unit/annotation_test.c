#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "analysis/report/report.h"
#include "analysis/report/state.h"
#include "app/service/item_ring.h"
#include "formats/input/read.h"
#include "formats/layout/writer.h"
#include "lib/base/names.h"
#include "lib/base/path.h"

#define MANY 1000000

static const struct argument odd[] = {
    {"bytes", ARGUMENT_INTEGER, .number = -4096},
    {"age_us", ARGUMENT_TIME, .number = 1234567},
    {"a \"key\"\n", ARGUMENT_TEXT, .text = "\\\u6444\u50cf\u5934}\t"},
    {"empty", ARGUMENT_TEXT, .text = ""},
    {"late", ARGUMENT_FLAG, .number = 1},
    /* These mean something in the vendor's logs, and in the first event of a trace. */
    {"thid", ARGUMENT_INTEGER, .number = 7},
    {"submit task time", ARGUMENT_INTEGER, .number = 8},
    {"format", ARGUMENT_TEXT, .text = "nv12"},
};

/* In order of their ends, as a reader sends them. */
static const struct sample {
    enum item_kind kind;
    struct annotation annotation;
} samples[] = {
    {ITEM_SPAN, {CATEGORY_PROBE, "cv::resize", {10, 11}, .begin = 1000, .end = 2000}},
    {ITEM_SPAN, {CATEGORY_STAGE, "crosses the one before", {10, 11}, .begin = 1500, .end = 2500}},
    {ITEM_SPAN, {CATEGORY_MARK, "capture_start", {10, 12}, {0}, 3001, 4002, 5, odd, COUNT_OF(odd)}},
    {ITEM_FLOW, {CATEGORY_FRAME, "frame 5", {10, 12}, {20, 21}, 4000, 5003, 5, odd, COUNT_OF(odd)}},
    {ITEM_SPAN, {CATEGORY_FRAME, "frame \"5\"", {10, 0}, .begin = 900, .end = 6000, .frame_id = UINT64_MAX}},
    {ITEM_INSTANT, {CATEGORY_ROS, "publish", {20, 21}, {0}, 7000, 0, 1ULL << 60, odd, 2}},
    {ITEM_INSTANT, {CATEGORY_FRAME, "", {20, 0}, .begin = 8000}},
    {ITEM_INSTANT, {CATEGORY_INCIDENT, "slow", {0}, {0}, 9000, 0, 0, odd + 2, 1}},
};

struct checker {
    struct sink sink;
    size_t count;
    struct sink *next;
};

static void check_sample(struct sink *sink, const struct item *item)
{
    if (!is_annotation(item->kind))
        return;

    size_t place = CONTAINER_OF(sink, struct checker, sink)->count++;
    assert_true(place < COUNT_OF(samples));

    const struct annotation *got = item->annotation, *sent = &samples[place].annotation;
    assert_int_equal(item->kind, samples[place].kind);
    assert_int_equal(got->category, sent->category);
    assert_string_equal(got->name, sent->name);
    assert_memory_equal(&got->track, &sent->track, sizeof(got->track));
    assert_memory_equal(&got->to, &sent->to, sizeof(got->to));
    assert_int_equal(got->begin, sent->begin);
    assert_int_equal(item_end(item), MAX(sent->begin, sent->end));
    assert_int_equal(got->frame_id, sent->frame_id);
    assert_int_equal(got->argument_count, sent->argument_count);
    for (size_t i = 0; i < sent->argument_count; i++) {
        assert_string_equal(got->arguments[i].key, sent->arguments[i].key);
        assert_int_equal(got->arguments[i].type, sent->arguments[i].type);
        if (sent->arguments[i].type == ARGUMENT_TEXT)
            assert_string_equal(got->arguments[i].text, sent->arguments[i].text);
        else
            assert_int_equal(got->arguments[i].number, sent->arguments[i].number);
    }
}

static void send_samples(struct sink *sink)
{
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        sink_send(sink, samples[i].kind, .annotation = &samples[i].annotation);
}

static void write_and_read(void (*send)(struct sink *), enum layout layout, struct sink *sink)
{
    int fd = memfd_create("trace", MFD_CLOEXEC);
    struct output *output = output_adopt(dup(fd), NULL);
    struct sink *writer = trace_writer_new(output, layout, FORMAT_JSON);

    sink_send(writer, ITEM_START, .start = &(struct capture_start){.time = 1});
    send(writer);
    sink_send(writer, ITEM_END, .end = &(struct capture_end){.time = 10 * NS_PER_S});
    trace_writer_free(writer);
    assert_int_equal(output_close(output), 0);
    assert_true(read_file(descriptor_path(fd).text, sink, READ_FOR_REPORT));
    close(fd);
}

static void they_come_back_from_a_trace_of_either_layout(void **state)
{
    (void)state;
    for (enum layout layout = LAYOUT_LANES; layout <= LAYOUT_VENDOR; layout++) {
        struct checker checker = {.sink.take = check_sample};

        write_and_read(send_samples, layout, &checker.sink);
        assert_int_equal(checker.count, COUNT_OF(samples));
    }
}

static struct item_ring *ring;

static void add_to_ring(struct sink *sink, const struct item *item)
{
    (void)sink;
    item_ring_add(ring, item);
}

static void they_come_back_from_the_ring(void **state)
{
    struct checker checker = {.sink.take = check_sample};

    (void)state;
    ring = item_ring_new(256 << 10);
    send_samples(&(struct sink){add_to_ring});
    item_ring_replay(ring, 0, &checker.sink);
    assert_int_equal(checker.count, COUNT_OF(samples));
    item_ring_free(ring);
}

/* Each of its bytes takes six in JSON. */
static void send_huge(struct sink *sink)
{
    static char text[100000];
    struct argument arguments[2 * ANNOTATION_ARGUMENT_LIMIT];
    struct annotation span = {CATEGORY_MARK, text, {1, 1}, {0}, 1, 2, 0, arguments, COUNT_OF(arguments)};

    memset(text, '\1', sizeof(text) - 1);
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        arguments[i] = (struct argument){"key", ARGUMENT_TEXT, .text = text};
    for (int i = 0; i < 50; i++, span.end++)
        sink_send(sink, ITEM_SPAN, .annotation = &span);
}

static void check_cut(struct sink *sink, const struct item *item)
{
    if (item->kind != ITEM_SPAN)
        return;
    CONTAINER_OF(sink, struct checker, sink)->count++;
    assert_int_equal(strlen(item->annotation->name), ANNOTATION_TEXT_LIMIT);
    assert_int_equal(item->annotation->argument_count, 2);
    assert_int_equal(strlen(item->annotation->arguments[1].text), ANNOTATION_TEXT_LIMIT);
}

static void huge_text_is_cut(void **state)
{
    struct checker checker = {.sink.take = check_cut};

    (void)state;
    ring = item_ring_new(256 << 10);
    send_huge(&(struct sink){add_to_ring});
    item_ring_replay(ring, 0, &checker.sink);
    write_and_read(send_huge, LAYOUT_LANES, &checker.sink);
    assert_int_equal(checker.count, 100);
    item_ring_free(ring);
}

static void send_many(struct sink *sink)
{
    char name[32];
    struct argument argument = {name, ARGUMENT_TEXT, .text = name};

    for (uint64_t i = 1; i <= MANY; i++) {
        snprintf(name, sizeof(name), "frame %lu", i);
        sink_send(sink,
                  i % 3   ? ITEM_SPAN
                  : i % 2 ? ITEM_INSTANT
                          : ITEM_FLOW,
                  .annotation =
                      &(struct annotation){CATEGORY_STAGE, name, {1, 1}, {0}, i, i, i, &argument, 1});
    }
}

static void check_name(struct sink *sink, const struct item *item)
{
    struct checker *checker = CONTAINER_OF(sink, struct checker, sink);
    char name[32];

    if (checker->next)
        checker->next->take(checker->next, item);
    if (!is_annotation(item->kind))
        return;
    checker->count++;
    snprintf(name, sizeof(name), "frame %lu", item->annotation->frame_id);
    assert_string_equal(item->annotation->name, name);
    assert_string_equal(item->annotation->arguments[0].text, name);
}

static void a_million_names_leave_room_for_those_of_models(void **state)
{
    struct report *report = report_new(&(struct report_options){0});
    struct tee tee;
    struct checker from_file = {.sink.take = check_name, .next = &tee.sink},
                   from_ring = {.sink.take = check_name};

    (void)state;
    ring = item_ring_new(256 << 10);
    tee_init(&tee);
    tee_add(&tee, report_sink(report));
    tee_add(&tee, &(struct sink){add_to_ring});
    write_and_read(send_many, LAYOUT_LANES, &from_file.sink);
    item_ring_replay(ring, MANY - 999, &from_ring.sink);
    assert_int_equal(from_file.count, MANY);
    assert_int_equal(from_ring.count, 1000);
    assert_in_range(report->probes.list.count, 1000, 1100);
    assert_string_equal(name_from("yolov5"), "yolov5");
    item_ring_free(ring);
    report_free(report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(they_come_back_from_a_trace_of_either_layout),
        cmocka_unit_test(they_come_back_from_the_ring),
        cmocka_unit_test(huge_text_is_cut),
        cmocka_unit_test(a_million_names_leave_room_for_those_of_models),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
