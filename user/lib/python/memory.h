/*
 * Reads an interpreter's memory through /proc/PID/mem, a page at a time. The pointers that we follow may be
 * stale or false, so only private data is read: a mapped file could hang the read, and a device could be
 * harmed. A read can still stall, so only helper processes use this.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/memory.h"
#include "lib/python/layout.h"

#define PYTHON_PAGE_SIZE 4096
#define PYTHON_CACHED_PAGES 32

struct python_range {
    uint64_t start, end;
};

struct python_memory {
    const struct python_layout *layout;
    uint64_t runtime;
    pid_t pid; /* 0: `ranges` never change */
    int fd;
    ARRAY(struct python_range) ranges; /* that may be read, in order */
    uint64_t ranges_read_at;

    size_t page_count; /* read since the last refresh; the cache keeps the latest */
    uint64_t addresses[PYTHON_CACHED_PAGES];
    uint8_t pages[PYTHON_CACHED_PAGES][PYTHON_PAGE_SIZE];
};

/* Set `layout` and `runtime` first. Returns 0 or a negative errno. */
int python_memory_open(struct python_memory *memory, pid_t pid);
void python_memory_close(struct python_memory *memory);

/* Until this call, a page is read only once. What lies on one page is therefore from nearly one instant. */
static inline void python_memory_refresh(struct python_memory *memory)
{
    memory->page_count = 0;
}

bool python_memory_read(struct python_memory *memory, uint64_t address, void *to, size_t size);
/* A number of `size` bytes at `offset` in an object. It is 0 if it cannot be read, or `object` is 0. */
uint64_t python_number(struct python_memory *memory, uint64_t object, int64_t offset, size_t size);

static inline uint64_t python_pointer(struct python_memory *memory, uint64_t object, int64_t offset)
{
    return python_number(memory, object, offset, sizeof(uint64_t));
}
