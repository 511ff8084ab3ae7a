/* The names of the kernel's functions. */
#pragma once

#include "lib/base/table.h"
#include "lib/stacks/stack.h"
#include "lib/stacks/symbols.h"

/* All zeros knows no names. */
struct kernel {
    struct symbols symbols;
    ARRAY(char *) texts;
    struct table frames; /* by address */
};

/* Reads a file like /proc/kallsyms. False if it is missing or hides its addresses. */
bool kernel_load(struct kernel *kernel, const char *path);
void kernel_add(struct kernel *kernel, uint64_t start, uint64_t end, const char *name);
void kernel_clear(struct kernel *kernel);

/* Pushes a call chain that is given innermost first. A run of unknown functions is one "[kernel]". */
const struct stack *kernel_push(struct kernel *kernel, const struct stack *stack, const uint64_t *chain,
                                size_t depth);
