/* From addresses to the names of functions. */
#pragma once

#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "lib/stacks/stack.h"

struct symbol {
    uint64_t start, end;
    const char *name; /* not owned */
    bool used;        /* it has been found */
};

/* All zeros is an empty set. */
struct symbols {
    ARRAY(struct symbol) all;
    bool sorted;
};

void symbols_add(struct symbols *symbols, uint64_t start, uint64_t end, const char *name);
/* Only a symbol that covers `address`, never the nearest. Of aliases, the one with the simplest name. */
const struct symbol *symbols_find(struct symbols *symbols, uint64_t address);

/* Demangled, and without a version. Free the result. */
char *full_function_name(const char *symbol);
/* The same as a programmer would say it, without the types of its parameters and result. */
char *short_function_name(const char *symbol);

/* The names of the kernel's functions; all zeros has none. */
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
