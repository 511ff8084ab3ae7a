/* Where a process has its code; all zeros is an empty one. */
#pragma once

#include "lib/stacks/binary.h"

struct code_region {
    uint64_t start, end, offset;
    struct binary *binary; /* NULL for code that is in no file */
};

struct address_space {
    ARRAY(struct code_region) regions; /* in order, and disjoint */
};

/* Replaces whatever was at its addresses, as mmap does. */
void address_space_map(struct address_space *space, const struct code_region *region);
void address_space_copy(struct address_space *space, const struct address_space *from);
void address_space_clear(struct address_space *space);

/* These two return NULL unless `address` is in a binary. */
const struct code_region *address_space_region(const struct address_space *space, uint64_t address);
const struct code_info *address_space_lookup(const struct address_space *space, uint64_t address);
