#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "capture/agent/connection.h"
#include "capture/agent/listener.h"

#define ROOM CHANNEL_HEADER_SIZE
#define CAPACITY (RING_SIZE_LEAST / sizeof(uint64_t))
#define RECORD_WORDS (1 + EVENT_WORDS(0))

/* Plays the agent, and counts what the tracer's side makes of it. */
static struct {
    int fd;
    struct channel *channel;
    struct agent_connection *connection;
    struct stream stream;
    uint64_t events, lost, gaps, hold_ups, last_value, events_before_loss;
} test;

static void count(struct stream *stream, const struct event *event)
{
    (void)stream;
    assert_int_equal(event->pid, getpid());
    if (event->type == NOTE_LOSS) {
        test.lost += event->value[0];
        test.events_before_loss = test.events;
    } else if (event->type == NOTE_GAP) {
        test.gaps++;
    } else if (event->type == NOTE_BEHIND) {
        test.hold_ups++;
    } else {
        test.events++;
        test.last_value = event->value[0];
    }
}

static int make_file(size_t size, int seals)
{
    int fd = memfd_create("test", MFD_ALLOW_SEALING);

    assert_true(ftruncate(fd, size) == 0 && fcntl(fd, F_ADD_SEALS, seals) == 0);
    return fd;
}

static int take_slot(struct agent_connection **connection, int fd, uint64_t tracer)
{
    return connection_open(connection, getpid(), fd, (struct tracer_slot){tracer, RING_SIZE_LEAST});
}

static int set_up(void **state)
{
    (void)state;
    test = (typeof(test)){.fd = make_file(channel_size(ROOM), F_SEAL_SHRINK), .stream.take = count};
    test.channel = mmap(NULL, channel_size(ROOM), PROT_READ | PROT_WRITE, MAP_SHARED, test.fd, 0);
    *test.channel = (struct channel){CHANNEL_MAGIC, .pid = getpid()};
    assert_int_equal(take_slot(&test.connection, test.fd, 1), 0);
    connection_switch(test.connection, true);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    connection_close(test.connection);
    munmap(test.channel, channel_size(ROOM));
    return close(test.fd);
}

/* Returns the place of its stamp. */
static uint64_t *put(struct event event)
{
    uint64_t *words = channel_words(test.channel, ROOM, 0), head = test.channel->rings[0].head;
    union event_buffer buffer = {event};

    for (size_t i = 0; i < RECORD_WORDS; i++)
        words[(head + i) % CAPACITY] = i ? buffer.words[i - 1] : ring_stamp(head);
    test.channel->rings[0].head += RECORD_WORDS;
    return &words[head % CAPACITY];
}

#define PUT(...) put((struct event){.tid = 1, __VA_ARGS__})
#define DRAIN(is_last) connection_drain(test.connection, is_last, &test.stream)

static void events_come_through_many_laps(void **state)
{
    (void)state;
    for (uint64_t i = 1; i <= 1000; i++) {
        PUT(.value = {i}, .pid = 1);
        DRAIN(false);
        assert_int_equal(test.last_value, i);
    }
    assert_int_equal(test.events, 1000);
    assert_int_equal(test.lost, 0);
}

static void a_loss_is_told_where_it_happened(void **state)
{
    (void)state;
    PUT();
    PUT(.lost = test.channel->rings[0].lost = 5);
    DRAIN(false);
    assert_int_equal(test.events_before_loss, 1);
    test.channel->rings[0].lost = 7;
    DRAIN(false);
    assert_int_equal(test.lost, 7);
}

static void an_unfinished_record_is_awaited_until_the_end(void **state)
{
    (void)state;
    *PUT() = 0;
    PUT();
    DRAIN(false);
    assert_int_equal(test.events + test.lost, 0);
    DRAIN(true);
    assert_int_equal(test.events, 1);
    assert_int_equal(test.lost, 1);
    assert_true(test.hold_ups > 0);
}

static void forged_records_count_as_lost(void **state)
{
    (void)state;
    PUT(.type = NOTE_END);
    PUT(.time = UINT64_MAX);
    PUT(.data_size = UINT16_MAX);
    PUT(.lost = 1000);
    DRAIN(false);
    assert_int_equal(test.events, 1);
    assert_int_equal(test.lost, 3);
}

static void reading_goes_on_after_a_wild_head(void **state)
{
    (void)state;
    test.channel->rings[0].head = UINT64_MAX - 3;
    DRAIN(false);
    PUT();
    DRAIN(false);
    assert_int_equal(test.events, 1);
    assert_int_equal(test.lost, 1);
}

static void an_agent_that_fell_asleep_is_woken(void **state)
{
    (void)state;
    test.channel->slots[0].ring_size = 0;
    DRAIN(false);
    assert_int_equal(test.channel->slots[0].ring_size, RING_SIZE_LEAST);
    assert_int_equal(test.gaps, 1);
}

static void only_a_dead_tracer_loses_its_slot(void **state)
{
    struct agent_listener *living = listener_open();
    struct agent_connection *second;

    (void)state;
    for (int i = 0; i < CHANNEL_SLOTS; i++)
        test.channel->slots[i].tracer = listener_number(living);
    assert_int_equal(take_slot(&second, test.fd, 2), -EBUSY);
    listener_close(living);
    assert_int_equal(take_slot(&second, test.fd, 2), 0);
    connection_close(second);
    assert_int_equal(test.channel->slots[0].tracer, 0);
}

static void a_file_that_could_fault_is_refused(void **state)
{
    int files[] = {make_file(channel_size(ROOM), 0), make_file(CHANNEL_HEADER_SIZE, F_SEAL_SHRINK)};
    struct agent_connection *connection;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_int_equal(take_slot(&connection, files[i], 2), -EPROTO);
        close(files[i]);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(events_come_through_many_laps),
        TEST(a_loss_is_told_where_it_happened),
        TEST(an_unfinished_record_is_awaited_until_the_end),
        TEST(forged_records_count_as_lost),
        TEST(reading_goes_on_after_a_wild_head),
        TEST(an_agent_that_fell_asleep_is_woken),
        TEST(only_a_dead_tracer_loses_its_slot),
        TEST(a_file_that_could_fault_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
