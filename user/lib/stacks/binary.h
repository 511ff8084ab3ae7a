/* A program or library that was mapped. It is held open, so it outlives its process and even its name. */
#pragma once

#include "lib/stacks/debug_files.h"
#include "lib/stacks/rule.h"
#include "lib/stacks/stack.h"
#include "lib/stacks/symbols.h"

struct binary {
    char *path;
    struct image *image; /* NULL if it could not be read */
    struct image *debug; /* with the symbols that `image` lacks, or NULL */
    bool touched;        /* a stack led through it */

    const struct debug_files *debug_files;
    struct symbols symbols, nameless;
    struct table places;
};

/* What is known of one address in a binary. */
struct code_info {
    const struct stack_frame *frame;
    struct rule *rule;                     /* NULL if the tables have none */
    uint64_t address;                      /* as the file counts them */
    uint64_t function_start, function_end; /* the same; both 0 if unknown */
};

/* Takes over `fd`, which may be negative. */
struct binary *binary_new(const char *path, int fd, const struct debug_files *debug_files);
/* If `pid` is in a container, looks there now: its files go when it ends. Else that waits for first use. */
void binary_find_debug_file(struct binary *binary, pid_t pid);
void binary_free(struct binary *binary);

/* `offset` is into the file. The result lasts until binary_trim(). */
const struct code_info *binary_lookup(struct binary *binary, uint64_t offset);
/* Forgets the places if there are very many. */
void binary_trim(struct binary *binary);
