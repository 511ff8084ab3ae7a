/* Made-up calls for shared memory, through the decoder and the statistics. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/stats/memory.h"
#include "model/decoder/decoder.h"
#include "sources/memory/memory.h"

#define PID 7
#define SIZE 4096
#define FRAME_NS (33 * NS_PER_MS)
#define OUTER_SP 0x9000
#define INNER_SP 0x8000

static struct memory_stats stats;
static struct decoder *decoder;
static uint64_t now;
static size_t spans;

static void take(struct sink *sink, const struct item *item)
{
    (void)sink;
    spans += item->kind == ITEM_SPAN;
    memory_take(&stats, item);
}

static void send_event(struct event event, const void *data, size_t size)
{
    event.time = ++now;
    event.pid = event.tid = PID;
    stream_send(decoder_stream(decoder), &event, data, size);
}

static void begin(bool seen_from_start)
{
    static struct sink sink = {take};

    decoder_free(decoder);
    memory_free(&stats);
    stats = (struct memory_stats){0};
    spans = 0;
    decoder = decoder_new(&sink);
    send_event((struct event){.type = NOTE_PROCESS, .value = {true, seen_from_start}}, NULL, 0);
}

static const struct process_memory *finish(void)
{
    send_event((struct event){.type = NOTE_END}, NULL, 0);
    assert_int_equal(stats.list.count, 1);
    return stats.list.items[0];
}

static uint64_t address_of(int fd)
{
    return 0x100000ULL * fd;
}

static void enter(uint16_t type, uint64_t sp, uint64_t address, int fd)
{
    send_event((struct event){.type = type, .entry_sp = sp, .value = {type, address, [BUFFER_OPTION] = fd}},
               NULL, 0);
}

static void leave(uint16_t type, uint64_t sp, int status, const void *data, size_t size)
{
    send_event((struct event){.type = type | EVENT_RETURN, .entry_sp = sp, .value = {(uint32_t)status}}, data,
               size);
}

static void ion_allocate(uint64_t sp, int fd, int status)
{
    uint64_t buffer[] = {fd, 0, SIZE, address_of(fd), 0};

    enter(EVENT_ION_ALLOCATE, sp, 0, 0);
    leave(EVENT_ION_ALLOCATE, sp, status, buffer, sizeof(buffer));
}

static void ion_free(int fd, int status)
{
    enter(EVENT_ION_FREE, OUTER_SP, 0, fd);
    leave(EVENT_ION_FREE, OUTER_SP, status, NULL, 0);
}

static void nested_calls_count_once(void **state)
{
    uint64_t tensor[] = {0, address_of(3), SIZE};

    (void)state;
    begin(true);
    enter(EVENT_TENSOR_ALLOCATE, OUTER_SP, 0, 0);
    ion_allocate(INNER_SP, 3, 0);
    leave(EVENT_TENSOR_ALLOCATE, OUTER_SP, 0, tensor, sizeof(tensor));
    /* A tail call has its caller's stack pointer. */
    enter(EVENT_TENSOR_FREE, OUTER_SP, address_of(3), 0);
    ion_free(3, 0);
    leave(EVENT_TENSOR_FREE, OUTER_SP, 0, NULL, 0);

    const struct process_memory *process = finish();
    assert_int_equal(spans, 2);
    assert_int_equal(process->peak_bytes, SIZE);
    assert_int_equal(process->live_bytes, 0);
    assert_int_equal(process->callers.items[0]->buffers, 0);
}

static void unknown_and_failed_frees_change_nothing(void **state)
{
    (void)state;
    begin(false);
    ion_free(9, 0);
    ion_allocate(OUTER_SP, 3, 0);
    ion_free(8, 0);
    ion_free(3, -1);

    const struct process_memory *process = finish();
    assert_int_equal(process->live_bytes, SIZE);
    assert_true(process->is_partial);
}

static void a_free_alone_shows_that_earlier_memory_is_not_counted(void **state)
{
    (void)state;
    begin(false);
    ion_free(9, 0);
    assert_true(finish()->is_partial);
}

static void an_image_counts_all_planes(void **state)
{
    (void)state;
    for (uint64_t is_contiguous = 0; is_contiguous < 2; is_contiguous++) {
        uint64_t image[17] = {3 | 4ULL << 32,       2ULL << 32,   [4] = is_contiguous << 32, [8] = 2000, 1000,
                              [11] = address_of(3), address_of(4)};

        begin(true);
        enter(EVENT_ION_ALLOCATE_IMAGE, OUTER_SP, 0, 0);
        leave(EVENT_ION_ALLOCATE_IMAGE, OUTER_SP, 0, image, sizeof(image));
        ion_free(3, 0);

        const struct process_memory *process = finish();
        assert_int_equal(process->peak_bytes, 3000);
        assert_int_equal(process->live_bytes, is_contiguous ? 0 : 1000);
    }
}

/* Runs 150 frames, after each of which the program holds `held(frame)` buffers. */
static struct memory_growth growth_of(int (*held)(int frame), int limit)
{
    int count = 0;

    begin(true);
    for (int frame = 0; frame < 150; frame++, now += FRAME_NS) {
        while (count < MIN(held(frame), limit))
            ion_allocate(OUTER_SP, ++count, 0);
        while (count > held(frame))
            ion_free(count--, 0);
        if (held(frame) > limit)
            ion_allocate(OUTER_SP, 0, -1);
    }

    const struct process_memory *process = finish();
    return memory_growth_of(process, process->callers.items[0]);
}

/* clang-format off */
static int each_frame(int frame) { return 1 + frame; }
static int now_and_then(int frame) { return 100 + frame / 15; }
static int from_the_middle(int frame) { return 1 + MAX(frame - 80, 0); }
static int freed_at_the_end(int frame) { return frame < 149 ? 1 + frame : 0; }
static int warm_up(int frame) { return 1 + MIN(frame, 30); }
static int slow_pool(int frame) { return 1 + MIN(frame, 120); }
static int batches(int frame) { return 1 + frame % 40; }
static int one_step(int frame) { return frame < 140 ? 1 : 50; }
/* clang-format on */

static void steady_growth_is_a_leak(void **state)
{
    const double rate = (double)SIZE * NS_PER_S / FRAME_NS;

    (void)state;
    assert_true(growth_of(each_frame, INT32_MAX).is_leak);
    assert_in_range(growth_of(each_frame, INT32_MAX).bytes_per_second, 0.99 * rate, 1.01 * rate);
    assert_true(growth_of(each_frame, 50).is_leak);
    assert_true(growth_of(now_and_then, INT32_MAX).is_leak);
    assert_true(growth_of(from_the_middle, INT32_MAX).is_leak);
    assert_true(growth_of(freed_at_the_end, INT32_MAX).is_leak);
}

static void bounded_growth_is_no_leak(void **state)
{
    (void)state;
    assert_false(growth_of(warm_up, INT32_MAX).is_leak);
    assert_true(growth_of(warm_up, INT32_MAX).bytes_per_second == 0);
    assert_false(growth_of(slow_pool, INT32_MAX).is_leak);
    assert_false(growth_of(batches, INT32_MAX).is_leak);
    assert_false(growth_of(one_step, INT32_MAX).is_leak);
}

static void replacing_earlier_buffers_is_no_leak(void **state)
{
    (void)state;
    begin(false);
    for (int frame = 1; frame < 100; frame++, now += FRAME_NS) {
        ion_free(1000 + frame, 0);
        ion_allocate(OUTER_SP, frame, 0);
    }

    const struct process_memory *process = finish();
    assert_false(memory_growth_of(process, process->callers.items[0]).is_leak);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nested_calls_count_once),
        cmocka_unit_test(unknown_and_failed_frees_change_nothing),
        cmocka_unit_test(a_free_alone_shows_that_earlier_memory_is_not_counted),
        cmocka_unit_test(an_image_counts_all_planes),
        cmocka_unit_test(steady_growth_is_a_leak),
        cmocka_unit_test(bounded_growth_is_no_leak),
        cmocka_unit_test(replacing_earlier_buffers_is_no_leak),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
