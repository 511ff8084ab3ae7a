/* A large ring of the agent, which its reader rewinds; and the queue that orders events. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "capture/agent/ring.h"
#include "model/order.h"

#define CAPACITY (RING_SIZE_USUAL / sizeof(uint64_t))
#define RECORD_WORDS (1 + EVENT_WORDS(0))
#define KB 1024

static struct {
    int fd;
    uint64_t *words;
    struct channel_ring ring;
    struct ring_reader reader;
    uint64_t written, read;
    uint64_t to_write_meanwhile; /* one for each event that is read */
} test;

static void write_events(size_t count)
{
    while (count-- > 0) {
        union event_buffer buffer = {{.tid = 1, .value = {++test.written}}};
        uint64_t head = test.ring.head, capacity = test.reader.capacity;

        assert_true(head + RECORD_WORDS - test.ring.tail <= capacity);
        for (size_t i = 0; i < RECORD_WORDS; i++)
            test.words[(head + i) % capacity] = i ? buffer.words[i - 1] : ring_stamp(head);
        test.ring.head += RECORD_WORDS;
    }
}

static void expect_next(struct stream *stream, const struct event *event)
{
    (void)stream;
    assert_false(event_is_note(event));
    assert_int_equal(event->value[0], ++test.read);
    if (test.to_write_meanwhile) {
        test.to_write_meanwhile--;
        write_events(1);
    }
}

static void read_events(void)
{
    ring_read(&test.reader, false, &(struct stream){expect_next});
}

static size_t allocated_bytes(void)
{
    struct stat status;

    assert_int_equal(fstat(test.fd, &status), 0);
    return status.st_blocks * 512;
}

static int set_up(void **state)
{
    (void)state;
    test = (typeof(test)){.fd = memfd_create("test", 0)};
    assert_int_equal(ftruncate(test.fd, RING_SIZE_USUAL), 0);
    test.words = mmap(NULL, RING_SIZE_USUAL, PROT_READ | PROT_WRITE, MAP_SHARED, test.fd, 0);
    test.reader = (struct ring_reader){&test.ring, test.words, CAPACITY, .may_rewind = true};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    munmap(test.words, RING_SIZE_USUAL);
    return close(test.fd);
}

static void a_steady_program_keeps_to_a_few_pages_even_after_a_backlog(void **state)
{
    (void)state;
    write_events(50000);
    for (int i = 0; i < 1000; i++) {
        read_events();
        write_events(200);
    }
    read_events();
    assert_int_equal(test.read, test.written);
    assert_in_range(allocated_bytes(), 1, 256 * KB);
}

/* The smallest ring that frees pages, and a reader that comes late each time. */
static void a_slow_program_keeps_no_backlog(void **state)
{
    const size_t size = 512 * KB;

    (void)state;
    test.reader.capacity = size / sizeof(uint64_t);
    for (size_t backlog = 448 * KB; backlog > 64 * KB; backlog -= 48 * KB) {
        write_events(backlog / sizeof(uint64_t) / RECORD_WORDS);
        test.reader.rewound_at = 0;
        read_events();
        assert_int_equal(test.read, test.written);
        assert_in_range(allocated_bytes(), 0, 128 * KB);
    }
}

static void events_that_come_during_a_read_are_not_skipped(void **state)
{
    (void)state;
    for (uint64_t meanwhile = 0; meanwhile < 30000; meanwhile += 777) {
        test.to_write_meanwhile = meanwhile;
        write_events(1000);
        while (test.read < test.written)
            read_events();
    }
    assert_int_equal(test.reader.tail, test.ring.head);
}

static void an_older_agent_is_not_rewound(void **state)
{
    (void)state;
    test.reader.may_rewind = false;
    write_events(5000);
    read_events();
    assert_int_equal(test.ring.head, 5000 * RECORD_WORDS);
}

static void expect_own_time(struct stream *stream, const struct event *event)
{
    (void)stream;
    assert_int_equal(event->time, ++test.read);
    assert_int_equal(event_word(event, 0), event->time);
}

/* The first event stays while all the others pass. */
static void held_events_keep_their_data(void **state)
{
    const uint64_t count = 5000;
    struct stream next = {expect_own_time};
    struct order *order = order_new(&next);

    (void)state;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t time = i ? i : count;

        stream_send(order_stream(order), &(struct event){.time = time}, &time, sizeof(time));
        if (i > 20 && i % 7 == 0)
            order_release(order, i - 20);
    }
    order_release(order, UINT64_MAX);
    assert_int_equal(test.read, count);
    order_free(order);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_steady_program_keeps_to_a_few_pages_even_after_a_backlog),
        TEST(a_slow_program_keeps_no_backlog),
        TEST(events_that_come_during_a_read_are_not_skipped),
        TEST(an_older_agent_is_not_rewound),
        TEST(held_events_keep_their_data),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
