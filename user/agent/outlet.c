#include "agent/outlet.h"

#include <sys/mman.h>

#include "agent/clock.h"
#include "agent/knock.h"
#include "agent/shared_file.h"
#include "agent/system.h"

/* After this long without a visit, we ask whether the tracer still lives. */
#define PATIENCE NS_PER_S
#define PREFETCH_WORDS 32

static struct channel no_channel;
static struct channel *channel = &no_channel;
static struct shared_file file;

static struct own_seat {
    uint64_t writable; /* bytes of the ring */
    uint64_t knocked_at;
} own_seats[CHANNEL_SEATS];

static void open_with(const struct seat *seats, uint32_t news)
{
    channel = shared_file_open(&file) ? file.memory : &no_channel;
    if (channel == &no_channel)
        return;
    for (int i = 0; i < CHANNEL_SEATS; i++) {
        own_seats[i] = (struct own_seat){0};
        if (seats[i].ring_size)
            channel->seats[i] = (struct seat){seats[i].tracer, MIN(seats[i].ring_size, file.room_for_ring)};
        channel->rings[i].read_at = clock_now();
    }
    channel->pid = QUIETLY(getpid, 0);
    channel->news =
        clock_read_offset(&channel->clock_offset) ? news | NEWS_KNOWS_CLOCK : news & ~NEWS_KNOWS_CLOCK;
    SHARED_STORE(&channel->magic, CHANNEL_MAGIC);
}

/* Not strtoull, which a newer glibc's headers turn into a function that the boards lack. */
static const char *parse_hexadecimal(const char *text, uint64_t *number)
{
    for (; (*text >= '0' && *text <= '9') || (*text >= 'a' && *text <= 'f'); text++)
        *number = *number * 16 + (*text <= '9' ? *text - '0' : *text - 'a' + 10);
    return text;
}

void outlet_open(const char *tracer, bool is_late)
{
    struct seat seats[CHANNEL_SEATS] = {0};
    const char *rest = tracer ? parse_hexadecimal(tracer, &seats[0].tracer) : "";

    if (*rest == ':')
        parse_hexadecimal(rest + 1, &seats[0].ring_size);
    open_with(seats, is_late ? NEWS_GREETS : NEWS_GREETS | NEWS_NO_CALLS_YET);
}

void outlet_reopen(void)
{
    if (channel == &no_channel)
        return;

    struct channel parents = *channel;
    channel = &no_channel;
    shared_file_close(&file);
    open_with(parents.seats, parents.news);
}

void outlet_announce(void)
{
    for (struct seat *seat = channel->seats; seat < channel->seats + CHANNEL_SEATS; seat++) {
        if (SHARED_LOAD(&seat->ring_size))
            knock(SHARED_LOAD(&seat->tracer), shared_file_descriptor(&file));
    }
}

/* The tracer takes the seat over when it gets to our greeting, or frees it. */
static void reserve_seat(uint64_t public_number)
{
    for (int i = 0; i < CHANNEL_SEATS; i++) {
        if (SHARED_REPLACE(&channel->seats[i].tracer, &(uint64_t){0}, public_number)) {
            SHARED_STORE(&channel->rings[i].read_at, clock_now());
            SHARED_REPLACE(&channel->seats[i].ring_size, &(uint64_t){0},
                           MIN(RING_SIZE_USUAL, file.room_for_ring));
            /* It may have dealt with the greeting just now. */
            knock(public_number, shared_file_descriptor(&file));
            return;
        }
    }
}

void outlet_greet(void)
{
    int fd = channel == &no_channel ? -1 : shared_file_descriptor(&file);
    unsigned silent = fd >= 0 ? greet_tracers(fd) : 0;

    for (int number = 1; number <= PUBLIC_ADDRESSES; number++) {
        if (silent & 1U << number)
            reserve_seat(number);
    }
}

void outlet_expect_calls(void)
{
    __atomic_fetch_and(&channel->news, ~NEWS_NO_CALLS_YET, __ATOMIC_SEQ_CST);
}

bool outlet_is_awake(void)
{
    uint64_t any = 0;

#pragma GCC unroll 4
    for (int i = 0; i < CHANNEL_SEATS; i++)
        any |= __atomic_load_n(&channel->seats[i].ring_size, __ATOMIC_RELAXED);
    return any;
}

void outlet_report(enum agent_news news)
{
    __atomic_fetch_or(&channel->news, news, __ATOMIC_RELAXED);
}

/* Rings start out inaccessible, or a program that locks its memory would pay for all of them. */
static bool make_writable(int seat, uint64_t size)
{
    uint64_t *words = channel_words(channel, file.room_for_ring, seat);

    if (size <= SHARED_LOAD(&own_seats[seat].writable))
        return true;
    if (size > file.room_for_ring || QUIETLY(mprotect, words, size, PROT_READ | PROT_WRITE) != 0)
        return false;
    SHARED_STORE(&own_seats[seat].writable, size);
    return true;
}

static __attribute__((noinline)) void sleep_if_forsaken(int seat, uint64_t now)
{
    uint64_t last = SHARED_LOAD(&own_seats[seat].knocked_at);

    if (now < last + PATIENCE || !SHARED_REPLACE(&own_seats[seat].knocked_at, &last, now) ||
        knock(SHARED_LOAD(&channel->seats[seat].tracer), -1))
        return;
    SHARED_STORE(&channel->seats[seat].ring_size, 0);
    QUIETLY(madvise, channel_words(channel, file.room_for_ring, seat), SHARED_LOAD(&own_seats[seat].writable),
            MADV_REMOVE);
}

static void copy_in(uint64_t *words, uint64_t mask, uint64_t position, const uint64_t *from, size_t count)
{
    uint64_t *to = &words[position & mask];
    size_t i = 0;

    if ((position & mask) + count <= mask) {
#pragma GCC unroll 16
        for (; i < EVENT_WORDS(0); i++)
            __atomic_store_n(&to[i], from[i], __ATOMIC_RELAXED);
    }
    for (; i < count; i++)
        __atomic_store_n(&words[(position + i) & mask], from[i], __ATOMIC_RELAXED);
    __builtin_prefetch(&words[(position + count + PREFETCH_WORDS) & mask], 1);
    __builtin_prefetch(&words[(position + count + PREFETCH_WORDS + 8) & mask], 1);
}

static bool write_record(int seat, uint64_t capacity, const union event_buffer *buffer)
{
    struct ring *ring = &channel->rings[seat];
    uint64_t *words = channel_words(channel, file.room_for_ring, seat), mask = capacity - 1;
    uint64_t count = EVENT_WORDS(buffer->event.data_size);
    uint64_t tail = SHARED_LOAD(&ring->tail), head = SHARED_LOAD(&ring->head);

    do {
        if (head - tail + 1 + count > capacity)
            return false;
    } while (!SHARED_REPLACE(&ring->head, &head, head + 1 + count));
    copy_in(words, mask, head + 1, buffer->words, count);
    SHARED_STORE(&words[head & mask], ring_stamp(head));

    /* The tracer comes on a timer, and is woken only when the ring begins to fill. */
    if (head - tail < capacity / 4 && head - tail + 1 + count >= capacity / 4)
        knock(SHARED_LOAD(&channel->seats[seat].tracer), -1);
    return true;
}

static void send_to(int seat, uint64_t size, union event_buffer *buffer)
{
    struct ring *ring = &channel->rings[seat];
    uint32_t lost = SHARED_LOAD(&ring->lost);

    /* A narrow store just before the copy's wide load would stall it. */
    if (buffer->event.lost != lost)
        buffer->event.lost = lost;
    if (!make_writable(seat, size) || !write_record(seat, size / sizeof(uint64_t), buffer))
        __atomic_fetch_add(&ring->lost, 1, __ATOMIC_RELEASE);
    if (buffer->event.time > SHARED_LOAD(&ring->read_at) + PATIENCE)
        sleep_if_forsaken(seat, buffer->event.time);
}

void outlet_send(union event_buffer *buffer)
{
    const struct seat *seats = channel->seats;

#pragma GCC unroll 4
    for (int seat = 0; seat < CHANNEL_SEATS; seat++) {
        uint64_t size = SHARED_LOAD(&seats[seat].ring_size);

        if (size)
            send_to(seat, size, buffer);
    }
}
