#include "lib/stacks/space.h"

#include <stdlib.h>

static void keep_part(struct address_space *space, const struct code_region *region, uint64_t from,
                      uint64_t to)
{
    from = MAX(from, region->start);
    to = MIN(to, region->end);
    if (from < to && region->binary)
        *array_append(&space->regions) =
            (struct code_region){from, to, region->offset + from - region->start, region->binary};
}

void address_space_map(struct address_space *space, const struct code_region *region)
{
    struct address_space next = {0};

    if (region->end <= region->start)
        return;
    array_for_each(old, &space->regions)
        keep_part(&next, old, 0, region->start);
    keep_part(&next, region, 0, UINT64_MAX);
    array_for_each(old, &space->regions)
        keep_part(&next, old, region->end, UINT64_MAX);
    address_space_clear(space);
    *space = next;
}

void address_space_copy(struct address_space *space, const struct address_space *from)
{
    address_space_clear(space);
    array_for_each(region, &from->regions)
        *array_append(&space->regions) = *region;
}

void address_space_clear(struct address_space *space)
{
    free(space->regions.items);
    *space = (struct address_space){0};
}

const struct code_region *address_space_region(const struct address_space *space, uint64_t address)
{
    for (size_t low = 0, high = space->regions.count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct code_region *region = &space->regions.items[middle];

        if (address < region->start)
            high = middle;
        else if (address >= region->end)
            low = middle + 1;
        else
            return region;
    }
    return NULL;
}

const struct code_info *address_space_lookup(const struct address_space *space, uint64_t address)
{
    const struct code_region *region = address_space_region(space, address);

    return region ? binary_lookup(region->binary, address - region->start + region->offset) : NULL;
}
