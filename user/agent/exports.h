/* Hooks the functions of one object, and redirects to the hooks what already refers to them. */
#pragma once

#include "agent/hooks.h"
#include "agent/object.h"

/* Functions that have just been hooked, whose old addresses the program may still hold. */
struct fresh_hooks {
    struct hook *items[HOOK_LIMIT];
    size_t count;
    uint64_t lowest, highest;
};

enum object_kind {
    OBJECT_PROBED = 1 << 0,
    OBJECT_RUNTIME = 1 << 1,
    OBJECT_WORTH_TRACING = 1 << 2, /* a tracer that takes all processes wants this one */
};

/* From now on the dynamic linker and dlsym give out the stubs. Returns what kind of object it is. */
enum object_kind hook_object(const struct loaded_object *object, struct fresh_hooks *fresh);

/* The hook of the function at `address`, or NULL. */
struct hook *fresh_hook_of(const struct fresh_hooks *fresh, uint64_t address);

/*
 * A library linked with -Bsymbolic calls its own functions directly. This turns those calls to the stubs,
 * and leaves any other library's code alone.
 */
void redirect_branches(const struct loaded_object *object, const struct fresh_hooks *fresh);
/*
 * Points to the stubs whatever in the object's data points to a freshly hooked function. Going by value
 * finds slots and vtables however they were relocated, and also what the program has kept from dlsym.
 */
void redirect_pointers(const struct loaded_object *object, const struct fresh_hooks *fresh);
