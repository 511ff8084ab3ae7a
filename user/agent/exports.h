/* Hooks the rows of the probe table that apply to one object. */
#pragma once

#include "agent/hooks.h"
#include "agent/object.h"

/* Functions that have just been hooked, whose old addresses the program may still hold. */
struct fresh_hooks {
    struct hook *items[HOOK_LIMIT];
    size_t count;
    uint64_t lowest, highest;
};

/* From now on the dynamic linker and dlsym give out the stubs. Returns the object's roles. */
role_set hook_object(const struct object *object, struct fresh_hooks *fresh);

/* The hook of the function at `address`, or NULL. */
struct hook *fresh_hook_of(const struct fresh_hooks *fresh, uint64_t address);
