#include "lib/stacks/stack.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/names.h"
#include "lib/base/table.h"

/* About 60 MB. */
#define STACK_COUNT_LIMIT 500000

static struct table frames, stacks;

static const struct stack_frame *keep_frame(struct stack_frame wanted)
{
    /* Two interned names are many bytes apart, so adding the kind still gives a unique key. */
    uint64_t group = (uintptr_t)(wanted.path ? wanted.path : wanted.module) + wanted.kind;
    struct stack_frame *frame = table_get(&frames, group, (uintptr_t)wanted.name);

    if (!frame) {
        frame = allocate(sizeof(*frame));
        *frame = wanted;
        table_put(&frames, group, (uintptr_t)wanted.name, frame);
    }
    return frame;
}

const struct stack_frame *stack_frame_of(enum stack_frame_kind kind, const char *name, const char *module)
{
    return keep_frame(
        (struct stack_frame){.kind = kind, .name = name_from(name), .module = name_from(module)});
}

const struct stack_frame *stack_frame_of_python(const char *function, const char *path, int line)
{
    char name[NAME_LENGTH_LIMIT];

    snprintf(name, sizeof(name), "%s (%s:%d)", function, basename(path), line);
    return keep_frame((struct stack_frame){STACK_FRAME_PYTHON, name_from(name), name_from(basename(path)),
                                           name_from(function), name_from(path), line});
}

static const struct stack *overflow(void)
{
    static struct stack stack = {.depth = 1};

    if (!stack.frame)
        stack.frame = stack_frame_of(STACK_FRAME_NOTE, "[too many stacks]", "");
    return &stack;
}

const struct stack *stack_push(const struct stack *caller, const struct stack_frame *frame)
{
    struct stack *stack = table_get(&stacks, (uintptr_t)caller, (uintptr_t)frame);
    size_t depth = caller ? caller->depth + 1 : 1;

    if (stack)
        return stack;
    if (table_count(&stacks) >= STACK_COUNT_LIMIT)
        return overflow();
    if (depth > STACK_DEPTH_LIMIT)
        return caller;
    stack = allocate(sizeof(*stack));
    *stack = (struct stack){caller, frame, depth};
    table_put(&stacks, (uintptr_t)caller, (uintptr_t)frame, stack);
    return stack;
}

const struct stack *stack_push_note(const struct stack *caller, const char *note)
{
    return stack_push(caller, stack_frame_of(STACK_FRAME_NOTE, note, ""));
}
