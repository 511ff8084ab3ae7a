/* Where a process has its code; all zeros is an empty one. */
#pragma once

#include "lib/stacks/binary.h"

struct region {
    uint64_t start, end, offset;
    struct binary *binary; /* NULL for code that is in no file */
};

struct space {
    ARRAY(struct region) regions; /* in order, and disjoint */
};

/* Replaces whatever was at its addresses, as mmap does. */
void space_map(struct space *space, const struct region *region);
void space_copy(struct space *space, const struct space *from);
void space_clear(struct space *space);

/* These two return NULL unless `address` is in a binary. */
const struct region *space_region(const struct space *space, uint64_t address);
const struct place *space_place(const struct space *space, uint64_t address);
