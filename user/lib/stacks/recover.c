#include "lib/stacks/recover.h"

#include <string.h>

/* These bound the work on a stack that cannot be recovered. */
#define SEARCH_SIZE_LIMIT (16 << 10)
#define CANDIDATE_LIMIT 24
#define ROW_LIMIT 12

#define INDIRECT_CALL 1

/* x86-64 code cannot be read backwards, but a wrong guess is caught by the unwinding that follows. */
static uint64_t x86_64_callee(const uint8_t before[8], uint64_t return_address)
{
    int32_t distance;

    memcpy(&distance, before + 4, sizeof(distance));
    if (before[3] == 0xe8)
        return return_address + distance;
    for (size_t i = 1; i < 7; i++) {
        if (before[i] == 0xff && (before[i + 1] & 0x38) == 0x10)
            return INDIRECT_CALL;
    }
    return 0;
}

static uint64_t arm64_callee(const uint8_t before[8], uint64_t return_address)
{
    uint32_t instruction;

    memcpy(&instruction, before + 4, sizeof(instruction));
    if (instruction >> 26 == 0x25) /* bl */
        return return_address - 4 + (int64_t)((int32_t)(instruction << 6) >> 6) * 4;
    return (instruction & 0xfffffc1f) == 0xd63f0000 ? INDIRECT_CALL : 0; /* blr */
}

/* What the instruction before an address calls: an address, INDIRECT_CALL, or 0 if it is no call. */
static uint64_t callee_before(const struct cursor *cursor, uint64_t return_address)
{
    const struct code_region *region = address_space_region(cursor->space, return_address - 1);
    uint8_t before[8];

    if (!region || !region->binary->image)
        return 0;

    uint64_t address = address_space_lookup(cursor->space, return_address - 1)->address + 1;
    if (elf_file_read_code(region->binary->image->file, address - sizeof(before), before, sizeof(before)) !=
        sizeof(before))
        return 0;
    return (cursor->abi->machine == EM_AARCH64 ? arm64_callee : x86_64_callee)(before, return_address);
}

/* Stale return addresses lie all over a stack, but seldom lead to its end. */
static bool leads_to_outermost(struct cursor cursor)
{
    for (size_t depth = 0; depth < STACK_DEPTH_LIMIT; depth++) {
        enum step_result result = cursor_step(&cursor);

        if (result != STEP_TAKEN)
            return result == STEP_OUTERMOST;
    }
    return false;
}

/* Looks for a point in `callee` at which its frame has just the size to return to `return_address`. */
static bool resume_in(struct cursor *cursor, uint64_t callee, uint64_t return_address)
{
    const struct code_info *place = address_space_lookup(cursor->space, callee);
    uint64_t bias = place ? callee - place->address : 0, end = place ? place->function_end : 0;
    struct cursor guess = *cursor;

    guess.after_call = false;
    register_forget(&guess.registers, cursor->abi->return_address);
    for (size_t row = 0; row < ROW_LIMIT && place && place->rule && place->address < end; row++) {
        guess.registers.pc = place->address + bias;

        struct cursor caller = guess;
        if (cursor_step(&caller) == STEP_TAKEN && caller.registers.pc == return_address &&
            leads_to_outermost(caller)) {
            *cursor = guess;
            return true;
        }
        place = address_space_lookup(cursor->space, place->rule->end + bias);
    }
    return false;
}

/* If the frame pointer was saved, then just below the return address. */
static bool resume_above(const struct cursor *cursor, uint64_t return_address, uint64_t slot,
                         struct cursor *ancestor)
{
    uint64_t saved_pointer;

    *ancestor = *cursor;
    cursor_return_to(ancestor, return_address, slot);
    if (leads_to_outermost(*ancestor))
        return true;
    if (!stack_copy_read(cursor->copy, slot - sizeof(slot), &saved_pointer))
        return false;
    register_set(&ancestor->registers, cursor->abi->frame_pointer, saved_pointer);
    return leads_to_outermost(*ancestor);
}

enum recovery recover(struct cursor *cursor)
{
    struct cursor ancestor;
    bool has_ancestor = false;
    size_t candidates = 0;
    uint64_t word;

    for (uint64_t slot = cursor->floor;
         slot - cursor->floor < SEARCH_SIZE_LIMIT && candidates < CANDIDATE_LIMIT &&
         stack_copy_read(cursor->copy, slot, &word);
         slot += sizeof(word)) {
        uint64_t return_address = code_address(word), callee = callee_before(cursor, return_address);

        if (!callee)
            continue;
        candidates++;
        if (resume_in(cursor, callee, return_address))
            return RECOVERED_CALLER;
        has_ancestor = has_ancestor || resume_above(cursor, return_address, slot, &ancestor);
    }
    if (!has_ancestor)
        return RECOVERED_NOTHING;
    *cursor = ancestor;
    return RECOVERED_ANCESTOR;
}
