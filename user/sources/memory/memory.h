#pragma once

#include "model/source.h"

/*
 * As in event.h. A call that allocates has the values of enum allocate_value, and returns the library's
 * description of the buffer as its data. The others have those of enum buffer_value.
 */
enum memory_event_type {
    EVENT_TENSOR_ALLOCATE = 64,
    EVENT_ION_ALLOCATE = 65,
    EVENT_ION_ALLOCATE_IMAGE = 66,
    EVENT_TENSOR_FREE = 67,
    EVENT_ION_FREE = 68,
    EVENT_TENSOR_FLUSH = 69,
    EVENT_ION_FLUSH = 70,
    EVENT_ION_INVALIDATE = 71,
};

enum allocate_value {
    ALLOCATE_FUNCTION,
    ALLOCATE_CALLER, /* the return address */
    ALLOCATE_BYTES,
};

enum buffer_value {
    BUFFER_FUNCTION,
    BUFFER_ADDRESS, /* 0 if an ION call names the buffer by its descriptor */
    BUFFER_BYTES,
    BUFFER_PHYSICAL,
    BUFFER_OPTION, /* that descriptor, or the flag of a tensor's flush */
};

static inline bool is_allocation(unsigned type)
{
    return type >= EVENT_TENSOR_ALLOCATE && type <= EVENT_ION_ALLOCATE_IMAGE;
}

/* Arm64 may keep a signature in the upper bits. The byte before a return address belongs to the call. */
static inline uint64_t caller_address(const struct event *event)
{
    uint64_t address = event->value[ALLOCATE_CALLER] & ((1ULL << 48) - 1);

    return address ? address - 1 : 0;
}

extern const struct source memory_source;

/* In probes.c. */
extern const struct probe_set memory_probes;
/* Its state is an unsigned. */
void memory_look_up(const struct lookup *lookup);

/* One allocation. An image may have one for each plane. */
struct block {
    uint64_t address, physical, bytes;
    int32_t fd; /* 0 if unknown */
    const char *caller;
};

#define PLANE_LIMIT 3

/* Reads the data of an allocation's return. Returns the number of blocks. */
size_t memory_read_blocks(const struct event *event, struct block blocks[PLANE_LIMIT]);
/* NULL for 0. The text is from base/names.h. */
const char *memory_error_name(int32_t status);
