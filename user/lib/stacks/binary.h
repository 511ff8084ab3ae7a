/* Mapped programs and libraries. Each is held open, so it outlives its process and even its name. */
#pragma once

#include "lib/stacks/image.h"
#include "lib/stacks/rule.h"
#include "lib/stacks/stack.h"
#include "lib/stacks/symbols.h"

struct binary {
    char *path;
    struct image *image; /* NULL if it could not be read */
    struct image *debug; /* with the symbols that `image` lacks, or NULL */
    bool touched;        /* it was in a sampled stack */

    const struct debug_files *debug_files;
    struct symbols symbols, nameless;
    struct table addresses; /* a cache of code_info, by file offset */
};

/* What is known of one address in a binary. */
struct code_info {
    const struct stack_frame *frame;
    struct rule *rule;                     /* NULL if the tables have none */
    uint64_t address;                      /* the virtual address in the ELF file */
    uint64_t function_start, function_end; /* the same; both 0 if unknown */
};

/* Takes over `fd`, which may be negative. */
struct binary *binary_new(const char *path, int fd, const struct debug_files *debug_files);
/* If `pid` is in a container, looks there now, while its files exist. Else it looks on first use. */
void binary_find_debug_file(struct binary *binary, pid_t pid);
void binary_free(struct binary *binary);

/* Empties the cache of addresses if it is very large. */
void binary_trim(struct binary *binary);

struct code_region {
    uint64_t start, end, offset;
    struct binary *binary; /* NULL for code that is in no file */
};

/* Where a process has its code; all zeros is an empty one. */
struct address_space {
    ARRAY(struct code_region) regions; /* in order, and disjoint */
};

/* Replaces whatever was at its addresses, as mmap does. */
void address_space_map(struct address_space *space, const struct code_region *region);
void address_space_copy(struct address_space *space, const struct address_space *from);
void address_space_clear(struct address_space *space);

/* These two return NULL unless `address` is in a binary. A code_info lasts until binary_trim(). */
const struct code_region *address_space_region(const struct address_space *space, uint64_t address);
const struct code_info *address_space_lookup(const struct address_space *space, uint64_t address);
