/*
 * The part of Perfetto's schema that we use (protos/perfetto/trace in its source), and how we use it.
 *
 * A file is PFTRACE_MAGIC and then chunks. A chunk is one packet with other packets in it, compressed. It has
 * both ends of each of its slices, so a file that stops after any chunk is whole.
 */
#pragma once

#include "formats/fields.h"

/* The packet that describes the row of the whole trace. The format itself has no magic number. */
#define PFTRACE_MAGIC          \
    "\x0a\x14\xe2\x03\x11"     \
    "\x08\x80\x80\x80\x80\x10" \
    "\x12\x09"                 \
    "bputraced"
#define PFTRACE_MAGIC_SIZE (sizeof(PFTRACE_MAGIC) - 1)

/* Before compression. Most of it is a margin, and a chunk stays below Perfetto's 512 KB for a packet. */
#define CHUNK_SIZE_LIMIT (1 << 20)
#define CHUNK_EVENT_LIMIT 16384

/* The interned texts that can be in use at one time. */
#define INTERNED_LIMIT 2048
#define INTERNED_TEXT_LIMIT (128 << 10)
/* Counters are numbered in turn. The writer uses only the latest so many; a chunk can add as many again. */
#define COUNTER_LIMIT 4096

/* Two arguments of our own, with which a reader restores a slice that Perfetto could not nest. */
#define KEY_MOVED "moved_ns"  /* this begin or end is so much earlier than the true time */
#define KEY_CROSSES "crosses" /* this end belongs to the slice so many levels further out */

/* clang-format off */
enum { TRACE_PACKET = 1 };
enum {
    PACKET_CLOCKS = 6, PACKET_TIME = 8, PACKET_SEQUENCE = 10, PACKET_EVENT = 11, PACKET_INTERNED = 12,
    PACKET_FLAGS = 13, PACKET_COMPRESSED = 50, PACKET_DEFAULTS = 59, PACKET_TRACK = 60
};
enum { FLAG_STATE_CLEARED = 1 };
enum { DEFAULTS_CLOCK = 58 };
enum { CLOCKS_CLOCK = 1, CLOCKS_PRIMARY = 2 };
enum { CLOCK_ID = 1, CLOCK_TIME = 2, CLOCK_IS_INCREMENTAL = 3 };
enum { MONOTONIC_CLOCK = 3, DELTA_CLOCK = 64 };
enum {
    TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_THREAD = 4, TRACK_PARENT = 5, TRACK_COUNTER = 8,
    TRACK_CHILD_ORDER = 11, TRACK_RANK = 12
};
enum { ORDER_BY_RANK = 3 };
enum { OWNER_PID = 1, OWNER_TID = 2, OWNER_THREAD_NAME = 5, OWNER_PROCESS_NAME = 6 };
enum { COUNTER_UNIT_NAME = 6 };
enum {
    TRACK_EVENT_CATEGORY_ID = 3, TRACK_EVENT_ARGUMENT = 4, TRACK_EVENT_LEGACY = 6, TRACK_EVENT_TYPE = 9,
    TRACK_EVENT_NAME_ID = 10, TRACK_EVENT_TRACK = 11, TRACK_EVENT_CATEGORY = 22, TRACK_EVENT_NAME = 23,
    TRACK_EVENT_INTEGER = 30, TRACK_EVENT_REAL = 44
};
enum { TYPE_BEGIN = 1, TYPE_END = 2, TYPE_INSTANT = 3, TYPE_COUNTER = 4 };
enum { LEGACY_PHASE = 2, LEGACY_ID = 6, LEGACY_BIND_TO_ENCLOSING = 12 };
enum {
    DEBUG_KEY_ID = 1, DEBUG_FLAG = 2, DEBUG_INTEGER = 4, DEBUG_TEXT = 6, DEBUG_JSON = 9,
    DEBUG_KEY = 10, DEBUG_TEXT_ID = 17
};
enum interned_kind { INTERNED_CATEGORY = 1, INTERNED_NAME = 2, INTERNED_KEY = 3, INTERNED_TEXT = 29 };
enum { INTERNED_ID = 1, INTERNED_VALUE = 2 };
/* clang-format on */

/*
 * A row's uuid holds its pid and tid, so neither side needs a table of all rows. But each event has a uuid,
 * so the first rows of threads, lanes and cores get one of a single byte. Counters come after those.
 */
#define SHORT_UUID_LIMIT 112
#define WHOLE_PROCESS UINT32_MAX /* in place of a tid */

static inline uint64_t row_uuid(struct track row)
{
    return ((uint64_t)row.pid + 1) << 32 | row.thread;
}

static inline struct track uuid_row(uint64_t uuid)
{
    return (struct track){(uuid >> 32) - 1, uuid};
}
