/* Named ranges of addresses; all zeros is an empty set. */
#pragma once

#include "lib/base/memory.h"

struct symbol {
    uint64_t start, end;
    const char *name; /* not owned */
    bool used;        /* it has been found */
};

struct symbols {
    ARRAY(struct symbol) all;
    bool sorted;
};

void symbols_add(struct symbols *symbols, uint64_t start, uint64_t end, const char *name);
/* Only a symbol that covers `address`, never the nearest. Of aliases, the plainest. */
const struct symbol *symbols_find(struct symbols *symbols, uint64_t address);

/* Demangled, and without a version. Free the result. */
char *full_function_name(const char *symbol);
/* The same as a programmer would say it, without the types of its parameters and result. */
char *short_function_name(const char *symbol);
