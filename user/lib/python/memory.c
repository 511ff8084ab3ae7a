#include "lib/python/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "lib/base/units.h"
#include "lib/system/proc.h"

#define RANGE_LIMIT 65536
/* The list of mappings is long, so false pointers must not make us read it all the time. */
#define RANGES_YOUNGEST_NS (20 * NS_PER_MS)
#define RANGES_OLDEST_NS NS_PER_S

/* Private, writable, and in no file. The interpreter's own data is an exception: it holds objects too. */
static void read_ranges(struct python_memory *memory)
{
    FILE *maps = fdopen(open_formatted(O_RDONLY, "/proc/%d/maps", proc_live_thread(memory->pid)), "r");
    char *line = NULL;
    size_t capacity = 0;

    memory->ranges.count = 0;
    memory->ranges_read_at = monotonic_ns();
    while (maps && memory->ranges.count < RANGE_LIMIT && getline(&line, &capacity, maps) > 0) {
        char *rest;
        struct python_range range = {.start = strtoull(line, &rest, 16)};

        range.end = strtoull(rest + 1, &rest, 16);
        if (strncmp(rest, " rw-p ", 6) != 0)
            continue;

        const char *device = strchr(rest + 6, ' ');
        if ((device && strncmp(device, " 00:00 0 ", 9) == 0) ||
            memory->runtime - range.start < range.end - range.start)
            *array_append(&memory->ranges) = range;
    }
    free(line);
    if (maps)
        fclose(maps);
}

int python_memory_open(struct python_memory *memory, pid_t pid)
{
    memory->pid = pid;
    memory->fd = open_formatted(O_RDONLY, "/proc/%d/mem", proc_live_thread(pid));
    return MIN(memory->fd, 0);
}

void python_memory_close(struct python_memory *memory)
{
    if (memory->fd >= 0)
        close(memory->fd);
    free(memory->ranges.items);
}

static int compare_to_range(const void *key, const void *item)
{
    const struct python_range *range = item;
    uint64_t address = *(const uint64_t *)key;

    return address < range->start ? -1 : address >= range->end;
}

static bool is_in_ranges(const struct python_memory *memory, uint64_t address)
{
    return memory->ranges.count && bsearch(&address, memory->ranges.items, memory->ranges.count,
                                           sizeof(struct python_range), compare_to_range);
}

static bool may_read(struct python_memory *memory, uint64_t address)
{
    bool listed = is_in_ranges(memory, address);

    if (!memory->pid ||
        monotonic_ns() - memory->ranges_read_at < (listed ? RANGES_OLDEST_NS : RANGES_YOUNGEST_NS))
        return listed;
    read_ranges(memory);
    return is_in_ranges(memory, address);
}

static const uint8_t *page_at(struct python_memory *memory, uint64_t address)
{
    size_t slot = memory->page_count % PYTHON_CACHED_PAGES;

    for (size_t i = 0; i < MIN(memory->page_count, PYTHON_CACHED_PAGES); i++) {
        if (memory->addresses[i] == address)
            return memory->pages[i];
    }
    if (!may_read(memory, address) ||
        pread(memory->fd, memory->pages[slot], PYTHON_PAGE_SIZE, address) != PYTHON_PAGE_SIZE)
        return NULL;
    memory->addresses[slot] = address;
    memory->page_count++;
    return memory->pages[slot];
}

bool python_memory_read(struct python_memory *memory, uint64_t address, void *to, size_t size)
{
    while (size) {
        size_t skip = address % PYTHON_PAGE_SIZE, part = MIN(size, PYTHON_PAGE_SIZE - skip);
        const uint8_t *page = page_at(memory, address - skip);

        if (!page)
            return false;
        to = mempcpy(to, page + skip, part);
        address += part;
        size -= part;
    }
    return true;
}

uint64_t python_number(struct python_memory *memory, uint64_t object, int64_t offset, size_t size)
{
    uint64_t number = 0;

    return object && python_memory_read(memory, object + offset, &number, size) ? number : 0;
}
