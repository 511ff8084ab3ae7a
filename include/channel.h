/*
 * What the agent shares with its tracers: one sparse, size-sealed memfd for each process. It holds this
 * header, then a ring for each slot, then the rows of each. A tracer takes a slot, and the agent writes to
 * those that are awake. An older agent has no room for rows, and uses its built-in ones.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "agent_rows.h"

#define CHANNEL_NAME "bputraced-channel"
#define CHANNEL_MAGIC 0x3130545550426863ULL /* changes when a field moves */
#define CHANNEL_HEADER_SIZE 65536           /* the largest page */
#define CHANNEL_SLOTS 4
#define CHANNEL_ROWS_SIZE (9 * CHANNEL_HEADER_SIZE) /* so the size tells whether a file has them */
#define RING_SIZE_LEAST 4096
#define RING_SIZE_USUAL (8 << 20)
#define RING_SIZE_MOST (32 << 20)

/* A tracer that waits for new programs also listens at one of the numbers from 1 to this. */
#define PUBLIC_ADDRESSES 8

/* "TRACER:RING SIZE:HAS --probe" in hexadecimal, for a program that is traced from its start. */
#define TRACER_VARIABLE "BPUTRACED_TRACER"

#define SHARED_LOAD(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define SHARED_STORE(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
#define SHARED_REPLACE(place, expected, value) \
    __atomic_compare_exchange_n(place, expected, value, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)
#define OWN_CACHE_LINE __attribute__((aligned(64)))

struct tracer_slot {
    uint64_t tracer;    /* the number that names its socket; 0 if the slot is free */
    uint64_t ring_size; /* in bytes, a power of two; 0 while asleep */
};

/* Positions count 64-bit words, and never wrap. A record is a stamp, then an event. */
struct channel_ring {
    uint64_t head OWN_CACHE_LINE;
    uint64_t lost;
    uint64_t tail OWN_CACHE_LINE;
    uint64_t read_at; /* the time of the tracer's last visit */
};

enum agent_status {
    PROBLEM_READ_ONLY = 1 << 0,
    PROBLEM_TOO_MANY_HOOKS = 1 << 1,
    PROBLEM_DIRECT_CALLS = 1 << 2,
    STATUS_HOOKED_RUNTIME = 1 << 3,
    /* Older agents set none of the rest. */
    STATUS_KNOWS_CLOCK = 1 << 4,
    STATUS_OFFERS = 1 << 5,       /* it tells the public addresses when its process gets the runtime */
    STATUS_NO_CALLS_YET = 1 << 6, /* a tracer that wakes it now misses nothing */
    PROBLEM_TOO_MANY_CALLERS = 1 << 7,
    PROBLEM_POINTERS = 1 << 8,
    PROBLEM_SIGNED_RETURNS = 1 << 9,
    STATUS_ALLOWS_REWIND = 1 << 10, /* a tracer may move an empty ring's head to the start of the next lap */
};

struct channel {
    uint64_t magic;
    uint32_t pid;    /* in the process's own namespace */
    uint32_t status; /* enum agent_status */
    /* Of the process's time namespace, with STATUS_KNOWS_CLOCK. The rings use its clock. */
    int64_t clock_offset;
    /* A tracer raises the first when it has changed its rows. The agent sets the second once they apply. */
    uint32_t rows_version, applied_version;
    /* A bit for each slot. */
    uint32_t slots_with_rows, refused_slots;
    uint32_t asked_slots;     /* the agent asks these tracers for rows whenever it has new libraries */
    uint64_t update_function; /* its address in the process; --inject calls it to make new rows apply */
    struct tracer_slot slots[CHANNEL_SLOTS] OWN_CACHE_LINE;
    struct channel_ring rings[CHANNEL_SLOTS];
};

#define EVENT_WORDS(data_size) ((sizeof(struct event) + (data_size) + 7) / 8)

/* Room for any event of a probe. */
union event_buffer {
    struct event event;
    uint64_t words[EVENT_WORDS(EVENT_DATA_LIMIT)];
};

/* Written last. It depends on the position, so what an earlier lap left behind is never taken for one. */
static inline uint64_t ring_stamp(uint64_t position)
{
    return (position + 1) * 0x9e3779b97f4a7c15ULL;
}

static inline size_t channel_size(size_t room_for_ring)
{
    return CHANNEL_HEADER_SIZE + CHANNEL_SLOTS * room_for_ring + CHANNEL_ROWS_SIZE;
}

static inline uint64_t *channel_words(struct channel *channel, size_t room_for_ring, int slot)
{
    return (uint64_t *)((char *)channel + CHANNEL_HEADER_SIZE + slot * room_for_ring);
}

static inline struct slot_rows *channel_rows(struct channel *channel, size_t room_for_ring, int slot)
{
    _Static_assert(CHANNEL_SLOTS * sizeof(struct slot_rows) <= CHANNEL_ROWS_SIZE, "layout");
    return (struct slot_rows *)channel_words(channel, room_for_ring, CHANNEL_SLOTS) + slot;
}

/* A tracer listens at this abstract address. Connecting wakes it, and shows that it lives. */
static inline socklen_t tracer_address(uint64_t tracer, struct sockaddr_un *address)
{
    static const char prefix[] = "\0bputraced-agent-";
    size_t length = 0;

    address->sun_family = AF_UNIX;
    for (; length < sizeof(prefix) - 1; length++)
        address->sun_path[length] = prefix[length];
    for (int shift = 60; shift >= 0; shift -= 4)
        address->sun_path[length++] = "0123456789abcdef"[tracer >> shift & 15];
    return offsetof(struct sockaddr_un, sun_path) + length;
}
