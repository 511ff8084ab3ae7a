#include "agent/ring_writer.h"

#include <sys/mman.h>

#include "agent/notify.h"
#include "agent/rows.h"
#include "agent/shared_file.h"
#include "agent/system.h"

/* After this long without a visit, we ask whether the tracer still lives. */
#define PATIENCE NS_PER_S
#define PREFETCH_WORDS 32

static struct channel no_channel;
static struct channel *channel = &no_channel;
static struct shared_file file;

static struct own_slot {
    struct tracer_slot *shared;
    struct channel_ring *ring;
    uint64_t *words;
    uint64_t writable; /* bytes of the ring */
    uint64_t notified_at;
} own_slots[CHANNEL_SLOTS];

/* A forked child keeps these until a tracer sends it rows. */
static uint32_t slot_wants[CHANNEL_SLOTS] = {[0 ... CHANNEL_SLOTS - 1] = WANTED_BY_TABLE(0)};
static uint32_t any_slot_wants = WANTED_BY_TABLE(0);

static uint32_t rows_version;
static bool can_read_rows;

static void open_with(const struct tracer_slot *slots, uint32_t status, uint32_t asks)
{
    channel = shared_file_open(&file) ? file.memory : &no_channel;
    if (channel == &no_channel)
        return;
    for (int i = 0; i < CHANNEL_SLOTS; i++) {
        own_slots[i] = (struct own_slot){&channel->slots[i], &channel->rings[i],
                                         channel_words(channel, file.room_for_ring, i), 0, 0};
        if (slots[i].ring_size)
            channel->slots[i] =
                (struct tracer_slot){slots[i].tracer, MIN(slots[i].ring_size, file.room_for_ring)};
        channel->rings[i].read_at = clock_now();
    }
    rows_version = 0;
    can_read_rows = false;
    channel->asked_slots = asks;
    channel->update_function = (uintptr_t)rows_update;
    channel->pid = QUIET_SYSCALL(getpid, 0);
    channel->status = clock_read_offset(&channel->clock_offset) ? status | STATUS_KNOWS_CLOCK
                                                                : status & ~STATUS_KNOWS_CLOCK;
    SHARED_STORE(&channel->magic, CHANNEL_MAGIC);
}

/* Not strtoull, which a newer glibc's headers turn into a function that the boards lack. */
static const char *parse_hexadecimal(const char *text, uint64_t *number)
{
    for (; (*text >= '0' && *text <= '9') || (*text >= 'a' && *text <= 'f'); text++)
        *number = *number * 16 + (*text <= '9' ? *text - '0' : *text - 'a' + 10);
    return text;
}

void ring_writer_open(const char *tracer, bool is_late)
{
    struct tracer_slot slots[CHANNEL_SLOTS] = {0};
    const char *rest = tracer ? parse_hexadecimal(tracer, &slots[0].tracer) : "";
    uint64_t has_probes = 0;

    if (*rest == ':')
        rest = parse_hexadecimal(rest + 1, &slots[0].ring_size);
    if (*rest == ':')
        parse_hexadecimal(rest + 1, &has_probes);
    open_with(slots, STATUS_OFFERS | STATUS_ALLOWS_REWIND | (is_late ? 0 : STATUS_NO_CALLS_YET),
              has_probes != 0);
}

void ring_writer_reopen(void)
{
    if (channel == &no_channel)
        return;

    struct channel parents = *channel;
    channel = &no_channel;
    shared_file_close(&file);
    open_with(parents.slots, parents.status, parents.asked_slots);
}

void ring_writer_announce(void)
{
    for (struct tracer_slot *slot = channel->slots; slot < channel->slots + CHANNEL_SLOTS; slot++) {
        if (SHARED_LOAD(&slot->ring_size))
            notify_tracer(SHARED_LOAD(&slot->tracer), shared_file_descriptor(&file));
    }
}

/* The tracer takes the slot over when it gets to our offer, or frees it. */
static void reserve_slot(uint64_t public_number)
{
    for (int i = 0; i < CHANNEL_SLOTS; i++) {
        if (SHARED_REPLACE(&channel->slots[i].tracer, &(uint64_t){0}, public_number)) {
            SHARED_STORE(&channel->rings[i].read_at, clock_now());
            SHARED_REPLACE(&channel->slots[i].ring_size, &(uint64_t){0},
                           MIN(RING_SIZE_USUAL, file.room_for_ring));
            /* It may have dealt with the offer just now. */
            notify_tracer(public_number, shared_file_descriptor(&file));
            return;
        }
    }
}

void ring_writer_offer(void)
{
    int fd = channel == &no_channel ? -1 : shared_file_descriptor(&file);
    unsigned silent = fd >= 0 ? offer_to_tracers(fd) : 0;

    for (int number = 1; number <= PUBLIC_ADDRESSES; number++) {
        if (silent & 1U << number)
            reserve_slot(number);
    }
}

void ring_writer_expect_calls(void)
{
    __atomic_fetch_and(&channel->status, ~STATUS_NO_CALLS_YET, __ATOMIC_SEQ_CST);
}

void ring_writer_ask_for_rows(void)
{
    for (int slot = 0; slot < CHANNEL_SLOTS; slot++) {
        if ((SHARED_LOAD(&channel->asked_slots) >> slot & 1) &&
            !ask_tracer(SHARED_LOAD(&channel->slots[slot].tracer), shared_file_descriptor(&file)))
            __atomic_fetch_and(&channel->asked_slots, ~(1U << slot), __ATOMIC_RELAXED);
    }
}

bool ring_writer_has_new_rows(void)
{
    return __atomic_load_n(&channel->rows_version, __ATOMIC_RELAXED) !=
           __atomic_load_n(&rows_version, __ATOMIC_RELAXED);
}

struct slot_rows *ring_writer_rows(int slot)
{
    return SHARED_LOAD(&can_read_rows) && (SHARED_LOAD(&channel->slots_with_rows) >> slot & 1)
               ? channel_rows(channel, file.room_for_ring, slot)
               : NULL;
}

void ring_writer_refuse_rows(int slot)
{
    __atomic_fetch_or(&channel->refused_slots, 1U << slot, __ATOMIC_RELAXED);
}

uint32_t ring_writer_begin_update(void)
{
    uint32_t version = SHARED_LOAD(&channel->rows_version);

    if (version && !can_read_rows)
        SHARED_STORE(&can_read_rows, QUIET_SYSCALL(mprotect, channel_rows(channel, file.room_for_ring, 0),
                                                   CHANNEL_ROWS_SIZE, PROT_READ) == 0);
    SHARED_STORE(&rows_version, version);
    return version;
}

void ring_writer_end_update(const uint32_t wants[CHANNEL_SLOTS], uint32_t version)
{
    uint32_t any = 0;

    for (int slot = 0; slot < CHANNEL_SLOTS; slot++) {
        SHARED_STORE(&slot_wants[slot], wants[slot]);
        any |= wants[slot];
    }
    SHARED_STORE(&any_slot_wants, any);
    if (version && can_read_rows)
        SHARED_STORE(&channel->applied_version, version);
}

bool ring_writer_is_awake(void)
{
#pragma GCC unroll 4
    for (int i = 0; i < CHANNEL_SLOTS; i++) {
        if (__atomic_load_n(&channel->slots[i].ring_size, __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

bool ring_writer_wants(uint32_t wanted_by)
{
    return wanted_by & SHARED_LOAD(&any_slot_wants);
}

void ring_writer_report(enum agent_status status)
{
    __atomic_fetch_or(&channel->status, status, __ATOMIC_RELAXED);
}

static __attribute__((noinline)) void sleep_if_tracer_is_gone(struct own_slot *own, uint64_t now)
{
    uint64_t last = SHARED_LOAD(&own->notified_at);

    if (now < last + PATIENCE || !SHARED_REPLACE(&own->notified_at, &last, now) ||
        notify_tracer(SHARED_LOAD(&own->shared->tracer), -1))
        return;
    SHARED_STORE(&own->shared->ring_size, 0);
    QUIET_SYSCALL(madvise, own->words, SHARED_LOAD(&own->writable), MADV_REMOVE);
}

static __attribute__((noinline)) void wake_tracer(const struct own_slot *own)
{
    notify_tracer(SHARED_LOAD(&own->shared->tracer), -1);
}

/* Threads take turns with these words by way of the tracer, which ThreadSanitizer cannot see. */
__attribute__((no_sanitize("thread"))) static inline void
copy_in(uint64_t *words, uint64_t mask, uint64_t position, const union event_buffer *from, size_t count)
{
    uint64_t *to = &words[position & mask];

    if (__builtin_expect((position & mask) + count > mask, false)) {
        for (size_t i = 0; i < count; i++)
            words[(position + i) & mask] = from->words[i];
        return;
    }
    __builtin_memcpy(to, from, sizeof(struct event));
    for (size_t i = EVENT_WORDS(0); i < count; i++)
        to[i] = from->words[i];
    __builtin_prefetch(to + count + PREFETCH_WORDS, 1);
    __builtin_prefetch(to + count + PREFETCH_WORDS + 8, 1);
}

/* Returns how many words were in use before, or -1 if the ring is full. */
static inline int64_t reserve(struct channel_ring *ring, uint64_t capacity, uint64_t count,
                              uint64_t *position)
{
    for (;;) {
        uint64_t tail = SHARED_LOAD(&ring->tail), head = SHARED_LOAD(&ring->head);

        if (head - tail > capacity - count) {
            /* After a rewind, an old tail makes the ring look full. */
            if (tail == SHARED_LOAD(&ring->tail))
                return -1;
        } else if (__sync_bool_compare_and_swap(&ring->head, head, head + count)) {
            *position = head;
            return head - tail;
        }
    }
}

static inline void check_on_tracer(struct own_slot *own, uint64_t now)
{
    if (now > __atomic_load_n(&own->ring->read_at, __ATOMIC_RELAXED) + PATIENCE)
        sleep_if_tracer_is_gone(own, now);
}

static __attribute__((noinline)) void drop_event(struct own_slot *own, uint64_t now)
{
    __atomic_fetch_add(&own->ring->lost, 1, __ATOMIC_RELEASE);
    check_on_tracer(own, now);
}

/* Each call in here is the last thing that it does, so it need not save registers. */
static __attribute__((noinline)) void write_record(struct own_slot *own, union event_buffer *buffer,
                                                   uint64_t capacity)
{
    struct channel_ring *ring = own->ring;
    uint64_t *words = own->words, count = EVENT_WORDS(buffer->event.data_size), mask = capacity - 1, head;
    uint32_t lost = SHARED_LOAD(&ring->lost);
    int64_t used = reserve(ring, capacity, 1 + count, &head);

    if (used < 0) {
        drop_event(own, buffer->event.time);
        return;
    }
    /* A narrow store just before the copy's wide load would stall it. */
    if (buffer->event.lost != lost)
        buffer->event.lost = lost;
    copy_in(words, mask, head + 1, buffer, count);
    SHARED_STORE(&words[head & mask], ring_stamp(head));

    /* The tracer comes on a timer, and is woken only when the ring begins to fill. */
    if (capacity / 4 - 1 - used <= count)
        wake_tracer(own);
    else
        check_on_tracer(own, buffer->event.time);
}

/* Rings start out inaccessible, or a program that locks its memory would pay for all of them. */
static __attribute__((noinline)) void write_first_record(struct own_slot *own, union event_buffer *buffer,
                                                         uint64_t size)
{
    if (size > file.room_for_ring || QUIET_SYSCALL(mprotect, own->words, size, PROT_READ | PROT_WRITE) != 0) {
        drop_event(own, buffer->event.time);
        return;
    }
    SHARED_STORE(&own->writable, size);
    write_record(own, buffer, size / sizeof(uint64_t));
}

void ring_writer_send(union event_buffer *buffer, uint32_t wanted_by)
{
    const struct tracer_slot *slots = channel->slots;

#pragma GCC unroll 4
    for (int slot = 0; slot < CHANNEL_SLOTS; slot++) {
        uint64_t size = SHARED_LOAD(&slots[slot].ring_size);
        struct own_slot *own = &own_slots[slot];

        if (size < RING_SIZE_LEAST || !(wanted_by & __atomic_load_n(&slot_wants[slot], __ATOMIC_RELAXED)))
            continue;
        if (size <= SHARED_LOAD(&own->writable))
            write_record(own, buffer, size / sizeof(uint64_t));
        else
            write_first_record(own, buffer, size);
    }
}
