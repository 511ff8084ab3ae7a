/* The names of the kernel's functions. */
#pragma once

#include "lib/base/table.h"
#include "lib/stacks/stack.h"
#include "lib/stacks/symbols.h"

/* All zeros knows no names. */
struct kernel_symbols {
    struct symbols symbols;
    ARRAY(char *) texts;
    struct table frames; /* by address */
};

/* Reads a file like /proc/kallsyms. False if it is missing or hides its addresses. */
bool kernel_symbols_load(struct kernel_symbols *kernel, const char *path);
void kernel_symbols_add(struct kernel_symbols *kernel, uint64_t start, uint64_t end, const char *name);
void kernel_symbols_clear(struct kernel_symbols *kernel);

/* Pushes a call chain that is given innermost first. A run of unknown functions is one "[kernel]". */
const struct stack *kernel_symbols_push(struct kernel_symbols *kernel, const struct stack *stack,
                                        const uint64_t *chain, size_t depth);
