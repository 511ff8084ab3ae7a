/* What a stack says to a programmer: which of their own functions it is in, and in what call. */
#pragma once

#include "analysis/profile/record.h"
#include "model/hotspot.h"

#define FUNCTION_NAME_SIZE 160

/* Text lasts for ever, and is empty if unknown. */
struct place {
    /* The innermost frame of the program's own code; failing that, of a library above the C library. */
    const struct stack *own;
    const char *call;        /* the library's function that `own` called */
    const char *system_call; /* as the C library's functions in the stack tell it */
    enum wait_kind wait;     /* if the thread sleeps there */
    const char *thread_name;
    bool is_runtime_thread; /* the runtime started the thread, and it is not in a callback */
};

struct place place_of_stack(const struct stack *stack, const struct profile_source *source);
/* Leaves out template arguments, "(anonymous namespace)" and a lambda's type. Returns the length. */
size_t place_shorten_name(char to[FUNCTION_NAME_SIZE], const char *name);
/* All zeros is an empty one. */
struct place_cache {
    struct table by_stack;
};

/* As place_of_stack(). The result lasts until the next call. */
const struct place *place_cache_get(struct place_cache *cache, const struct stack *stack,
                                    const struct profile_source *source);
void place_cache_clear(struct place_cache *cache);

/* The own functions down to `place->own`, joined by HOTSPOT_SEPARATOR. The outermost may be left out. */
void place_print_stack(const struct place *place, const struct profile_source *source, char *text,
                       size_t size);
