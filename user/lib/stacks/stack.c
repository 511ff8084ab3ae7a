#include "lib/stacks/stack.h"

#include "lib/base/memory.h"
#include "lib/base/names.h"
#include "lib/base/table.h"

/* About 60 MB. */
#define STACK_COUNT_LIMIT 500000

static struct table frames, stacks;

const struct stack_frame *stack_frame_of(enum stack_frame_kind kind, const char *name, const char *module)
{
    struct stack_frame wanted = {kind, name_from(name), name_from(module)};
    /* Two interned names are many bytes apart, so adding the kind still gives a unique key. */
    uint64_t group = (uintptr_t)wanted.module + kind;
    struct stack_frame *frame = table_get(&frames, group, (uintptr_t)wanted.name);

    if (!frame) {
        frame = allocate(sizeof(*frame));
        *frame = wanted;
        table_put(&frames, group, (uintptr_t)wanted.name, frame);
    }
    return frame;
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
