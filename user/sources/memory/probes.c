/* The vendor's calls for shared (ION) memory, their structures and their errors. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/names.h"
#include "lib/elf/file.h"
#include "lib/stacks/symbols.h"
#include "lib/system/proc.h"
#include "sources/memory/memory.h"

/* Each costs a read of the caller's symbols. */
#define CALLER_LIMIT 256

/* hbSysMem and hbUCPSysMem. The size has 32 bits in the first; of the second we read the low half. */
enum {
    TENSOR_PHYSICAL = 0,
    TENSOR_ADDRESS = 8,
    TENSOR_BYTES = 16,
    TENSOR_SIZE = 24
};
/* hb_mem_common_buf_t. It starts with its descriptor. */
enum {
    COMMON_BYTES = 16,
    COMMON_ADDRESS = 24,
    COMMON_PHYSICAL = 32,
    COMMON_SIZE = 40
};
/* hb_mem_graphic_buf_t. It starts with a descriptor for each plane, and the last three are such arrays too.
 */
enum {
    IMAGE_PLANES = 12,
    IMAGE_IS_CONTIGUOUS = 36,
    IMAGE_BYTES = 64,
    IMAGE_ADDRESS = 88,
    IMAGE_PHYSICAL = 112,
    IMAGE_SIZE = 136
};

/* clang-format off */
#define TENSOR_BYTES_OF(n) {OPERAND_ARGUMENT, n, true, 1, {TENSOR_BYTES}}
#define TENSOR(n) ADDRESS, AT(n, TENSOR_ADDRESS), TENSOR_BYTES_OF(n), AT(n, TENSOR_PHYSICAL)
#define ALLOCATE(library, function, event_type, bytes, out, out_size)                         \
    {.file = (library), .symbol = (function), .place = AROUND_API_CALL, .type = (event_type), \
     .before = {.value = {ADDRESS, RETURN_ADDRESS, bytes}, .save = {ARG(out)}},               \
     .after = {.value = {RESULT}, BYTES(out_size, SAVED(1))}}
#define USE(library, function, event_type, ...)                                               \
    {.file = (library), .symbol = (function), .place = AROUND_API_CALL, .type = (event_type), \
     .before = {.value = {__VA_ARGS__}}, .after = {.value = {RESULT}}}

static const struct probe_row rows[] = {
    ALLOCATE("libdnn.so", "hbSysAllocMem", EVENT_TENSOR_ALLOCATE, INT_ARG(2), 1, TENSOR_SIZE),
    ALLOCATE("libdnn.so", "hbSysAllocCachedMem", EVENT_TENSOR_ALLOCATE, INT_ARG(2), 1, TENSOR_SIZE),
    USE("libdnn.so", "hbSysFlushMem", EVENT_TENSOR_FLUSH, TENSOR(1), INT_ARG(2)),
    USE("libdnn.so", "hbSysFreeMem", EVENT_TENSOR_FREE, TENSOR(1)),

    ALLOCATE("libhbucp.so", "hbUCPMalloc", EVENT_TENSOR_ALLOCATE, ARG(2), 1, TENSOR_SIZE),
    ALLOCATE("libhbucp.so", "hbUCPMallocCached", EVENT_TENSOR_ALLOCATE, ARG(2), 1, TENSOR_SIZE),
    USE("libhbucp.so", "hbUCPMemFlush", EVENT_TENSOR_FLUSH, TENSOR(1), INT_ARG(2)),
    USE("libhbucp.so", "hbUCPFree", EVENT_TENSOR_FREE, TENSOR(1)),

    ALLOCATE("libhbmem.so", "hb_mem_alloc_com_buf", EVENT_ION_ALLOCATE, ARG(1), 3, COMMON_SIZE),
    ALLOCATE("libhbmem.so", "hb_mem_alloc_graph_buf", EVENT_ION_ALLOCATE_IMAGE, NOTHING, 7, IMAGE_SIZE),
    USE("libhbmem.so", "hb_mem_flush_buf_with_vaddr", EVENT_ION_FLUSH, ADDRESS, ARG(1), ARG(2)),
    USE("libhbmem.so", "hb_mem_flush_buf", EVENT_ION_FLUSH, ADDRESS, NOTHING, ARG(3), NOTHING, INT_ARG(1)),
    USE("libhbmem.so", "hb_mem_invalidate_buf_with_vaddr", EVENT_ION_INVALIDATE, ADDRESS, ARG(1), ARG(2)),
    USE("libhbmem.so", "hb_mem_invalidate_buf", EVENT_ION_INVALIDATE, ADDRESS, NOTHING, ARG(3), NOTHING, INT_ARG(1)),
    USE("libhbmem.so", "hb_mem_free_buf_with_vaddr", EVENT_ION_FREE, ADDRESS, ARG(1)),
    USE("libhbmem.so", "hb_mem_free_buf", EVENT_ION_FREE, ADDRESS, NOTHING, NOTHING, NOTHING, INT_ARG(1)),
};
/* clang-format on */

const struct probe_set memory_probes = {.rows = rows, .row_count = COUNT_OF(rows)};

static size_t read_planes(const struct event *event, struct block blocks[PLANE_LIMIT])
{
    size_t planes = clamp((uint32_t)event_int(event, IMAGE_PLANES), 1, PLANE_LIMIT), count = 0;

    for (size_t i = 0; i < planes; i++) {
        struct block plane = {event_word(event, IMAGE_ADDRESS + 8 * i),
                              event_word(event, IMAGE_PHYSICAL + 8 * i),
                              event_word(event, IMAGE_BYTES + 8 * i), .fd = event_int(event, 4 * i)};

        if (i > 0 && (event_int(event, IMAGE_IS_CONTIGUOUS) || plane.fd <= 0 || plane.fd == blocks[0].fd))
            blocks[0].bytes += plane.bytes;
        else
            blocks[count++] = plane;
    }
    return count;
}

size_t memory_read_blocks(const struct event *event, struct block blocks[PLANE_LIMIT])
{
    unsigned type = event->type & ~EVENT_RETURN;

    if (type == EVENT_ION_ALLOCATE_IMAGE)
        return read_planes(event, blocks);
    if (type == EVENT_ION_ALLOCATE)
        blocks[0] = (struct block){event_word(event, COMMON_ADDRESS), event_word(event, COMMON_PHYSICAL),
                                   event_word(event, COMMON_BYTES), .fd = event_int(event, 0)};
    else
        blocks[0] = (struct block){event_word(event, TENSOR_ADDRESS), event_word(event, TENSOR_PHYSICAL),
                                   .bytes = (uint32_t)event_int(event, TENSOR_BYTES)};
    return 1;
}

const char *memory_error_name(int32_t status)
{
    static const struct {
        int32_t status;
        const char *name;
    } errors[] = {
        {-6000129, "INVALID_ARGUMENT"},  {-6000130, "OUT_OF_MEMORY"}, {-100001, "INVALID_ARGUMENT"},
        {-400001, "MEM_ALLOC_FAIL"},     {-400002, "MEM_FREE_FAIL"},  {-400003, "MEM_FLUSH_FAIL"},
        {-16777214, "INVALID_PARAMS"},   {-16777213, "INVALID_FD"},   {-16777212, "INVALID_VADDR"},
        {-16777211, "INSUFFICIENT_MEM"}, {-16777210, "TOO_MANY_FD"},  {-16777208, "MODULE_NOT_FOUND"},
    };
    char text[32];

    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        if (errors[i].status == status)
            return errors[i].name;
    }
    snprintf(text, sizeof(text), "ERROR_%d", status);
    return status ? name_from(text) : NULL;
}

struct caller_search {
    pid_t pid;
    uint64_t address;
    char *name;
};

/* Without a symbol, the offset is the address in the file, which addr2line takes. */
static void name_caller(void *context, const struct mapping *mapping)
{
    struct caller_search *search = context;

    if (search->name || search->address < mapping->start || search->address >= mapping->end)
        return;

    int fd = proc_open_mapped(search->pid, mapping);
    struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd);
    uint64_t place = search->address - mapping->start + mapping->offset;
    struct elf_function function;

    if (file && elf_file_code_address(file, place, &place) && elf_file_function_at(file, place, &function) &&
        function.name)
        search->name = short_function_name(function.name);
    else
        search->name = format_text("%s+%#" PRIx64, basename(mapping->path), place);
    elf_file_close(file);
    if (fd >= 0)
        close(fd);
}

void memory_look_up(const struct lookup *lookup)
{
    const struct event *event = lookup->event;
    unsigned *callers = lookup->state;

    if (event->type < EVENT_TENSOR_ALLOCATE || event->type > EVENT_ION_INVALIDATE || !lookup->chosen)
        return;
    lookup_send_function_name(lookup, event->value[ALLOCATE_FUNCTION]);
    if (!is_allocation(event->type) || *callers == CALLER_LIMIT ||
        !lookup_is_first(lookup, EVENT_TENSOR_ALLOCATE, caller_address(event)))
        return;

    struct caller_search search = {event->pid, caller_address(event), NULL};
    ++*callers;
    proc_visit_code(search.pid, name_caller, &search);
    lookup_send_name(lookup, NOTE_ADDRESS_NAME, search.address, false, search.name);
    free(search.name);
}
