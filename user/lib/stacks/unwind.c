#include "lib/stacks/unwind.h"

#include "lib/stacks/recover.h"

/* Leaves room for the thread's name and the kernel's frames. */
#define USER_DEPTH_LIMIT (STACK_DEPTH_LIMIT - 132)

struct trail {
    const struct stack_frame *frames[USER_DEPTH_LIMIT + 1]; /* innermost first */
    size_t depth;
    bool guessed;
};

static void add_unknown(struct trail *trail)
{
    trail->frames[trail->depth++] = stack_frame_of(STACK_FRAME_NOTE, "[unknown]", "");
}

static bool walk(struct cursor *cursor, struct trail *trail)
{
    while (trail->depth < USER_DEPTH_LIMIT) {
        const struct code_info *place = cursor_place(cursor);

        if (place)
            trail->frames[trail->depth++] = place->frame;
        else if (trail->depth == 0)
            add_unknown(trail);

        trail->guessed |= !place || !place->rule;
        enum step_result result = cursor_step(cursor);
        if (result == STEP_OUTERMOST)
            return true;
        if (result == STEP_TAKEN)
            continue;

        enum recovery recovery = recover(cursor);
        trail->guessed = true;
        if (recovery == RECOVERED_NOTHING)
            return false;
        if (recovery == RECOVERED_ANCESTOR && trail->frames[trail->depth - 1]->kind != STACK_FRAME_NOTE)
            add_unknown(trail);
    }
    return false;
}

struct unwound unwind(const struct abi *abi, const struct address_space *space,
                      const struct registers *registers, const struct stack_copy *copy,
                      const struct stack *root)
{
    struct cursor cursor = {abi, space, copy, *registers, false, copy->address};
    const struct code_region *innermost = address_space_region(space, registers->pc);
    struct unwound result = {.used_size = copy->size};
    struct trail trail;

    /* Return addresses are few; it is the sampled ones that pile up. */
    if (innermost)
        binary_trim(innermost->binary);
    trail.depth = 0;
    trail.guessed = false;
    result.whole = walk(&cursor, &trail);
    if (result.whole && !trail.guessed)
        result.used_size = MIN(copy->size, cursor.floor - copy->address);

    result.stack = result.whole ? root : stack_push_note(root, "[truncated]");
    while (trail.depth > 0)
        result.stack = stack_push(result.stack, trail.frames[--trail.depth]);
    return result;
}
