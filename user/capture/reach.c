#include "capture/reach.h"

#include <string.h>

#ifdef __aarch64__
static const uint8_t breakpoint[] = {0xa0, 0x00, 0x20, 0xd4};
#else
static const uint8_t breakpoint[] = {0xcc};
#endif

struct search {
    const struct mapping *wanted;
    bool found;
};

static void compare_mapping(void *context, const struct mapping *mapping)
{
    struct search *search = context;

    search->found |= mapping->start == search->wanted->start && mapping->inode == search->wanted->inode;
}

static bool is_still_mapped(pid_t pid, const struct mapping *mapping)
{
    struct search search = {mapping, false};

    proc_visit_code(pid, compare_mapping, &search);
    return search.found;
}

bool reach_is_missed(const struct probed_file *file, pid_t pid, const struct mapping *mapping)
{
    uint8_t code[sizeof(breakpoint)];

    if (!file->attachment || file->source.file_system != FILE_SYSTEM_OVERLAY)
        return false;
    array_for_each(site, &file->library->sites) {
        uint64_t skip = site->offset - mapping->offset;

        if (skip < mapping->end - mapping->start)
            return proc_read_memory(pid, code, sizeof(code), mapping->start + skip) == sizeof(code) &&
                   memcmp(code, breakpoint, sizeof(code)) != 0 && is_still_mapped(pid, mapping);
    }
    return false;
}
