#include "lib/stacks/space.h"

#include <stdlib.h>

static void keep_part(struct space *space, const struct region *region, uint64_t from, uint64_t to)
{
    from = MAX(from, region->start);
    to = MIN(to, region->end);
    if (from < to && region->binary)
        *array_append(&space->regions) =
            (struct region){from, to, region->offset + from - region->start, region->binary};
}

void space_map(struct space *space, const struct region *region)
{
    struct space next = {0};

    if (region->end <= region->start)
        return;
    array_for_each(old, &space->regions)
        keep_part(&next, old, 0, region->start);
    keep_part(&next, region, 0, UINT64_MAX);
    array_for_each(old, &space->regions)
        keep_part(&next, old, region->end, UINT64_MAX);
    space_clear(space);
    *space = next;
}

void space_copy(struct space *space, const struct space *from)
{
    space_clear(space);
    array_for_each(region, &from->regions)
        *array_append(&space->regions) = *region;
}

void space_clear(struct space *space)
{
    free(space->regions.items);
    *space = (struct space){0};
}

const struct region *space_region(const struct space *space, uint64_t address)
{
    for (size_t low = 0, high = space->regions.count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct region *region = &space->regions.items[middle];

        if (address < region->start)
            high = middle;
        else if (address >= region->end)
            low = middle + 1;
        else
            return region;
    }
    return NULL;
}

const struct place *space_place(const struct space *space, uint64_t address)
{
    const struct region *region = space_region(space, address);

    return region ? binary_place(region->binary, address - region->start + region->offset) : NULL;
}
