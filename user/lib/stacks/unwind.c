#include "lib/stacks/unwind.h"

#include <string.h>

/* Leaves room for the thread's name and the kernel's frames. */
#define USER_DEPTH_LIMIT (STACK_DEPTH_LIMIT - 132)

/* These bound the work on a stack that cannot be unwound. */
#define SEARCH_SIZE_LIMIT (16 << 10)
#define CANDIDATE_LIMIT 24
#define ROW_LIMIT 12

#define INDIRECT_CALL 1

/* One frame of a copied stack. */
struct unwind_state {
    const struct abi *abi;
    const struct address_space *space;
    const struct stack_copy *copy;
    struct registers registers;
    bool after_call; /* the pc is a return address */
    uint64_t
        lowest_address; /* the frame lies at or above this address, even if the stack pointer is unknown */
};

enum step_result {
    STEP_TAKEN,
    STEP_OUTERMOST,
    STEP_STUCK, /* the state has not moved */
};

/* Without arm64's pointer authentication code. */
static inline uint64_t code_address(uint64_t pointer)
{
    return pointer & ((1ULL << 48) - 1);
}

/* NULL if the pc is in no binary. */
static const struct code_info *current_code(const struct unwind_state *state)
{
    /* A call that never returns may be its function's last instruction. */
    return address_space_lookup(state->space, state->registers.pc - state->after_call);
}

/* Moves to a caller whose pc and stack pointer are guessed. */
static void return_to(struct unwind_state *state, uint64_t return_address, uint64_t slot)
{
    const struct abi *abi = state->abi;

    state->registers.pc = code_address(return_address);
    state->after_call = true;
    state->lowest_address = slot + sizeof(slot);
    register_forget(&state->registers, abi->return_address);
    /* arm64 keeps the return address at the bottom of a frame of unknown size. */
    if (abi->machine == EM_AARCH64)
        register_forget(&state->registers, abi->stack_pointer);
    else
        register_set(&state->registers, abi->stack_pointer, state->lowest_address);
}

static enum step_result step_by_rule(struct unwind_state *state, const struct rule *rule)
{
    struct registers *registers = &state->registers;

    if (rule->outermost)
        return STEP_OUTERMOST;
    if (!rule_apply(rule, state->abi, state->copy, registers))
        return STEP_STUCK;
    registers->pc = code_address(registers->pc);
    state->after_call = !rule->signal;
    state->lowest_address = registers->values[state->abi->stack_pointer];
    return STEP_TAKEN;
}

/*
 * arm64's PLT stubs and vDSO have no tables, and mostly no frame. If they do have one, the frame pointer
 * is at the top of the stack, and the record there repeats the link register or that leads back inside.
 */
static bool step_by_link_register(struct unwind_state *state, const struct code_info *code)
{
    const struct abi *abi = state->abi;
    struct registers *registers = &state->registers;
    uint64_t link = registers->values[abi->return_address], saved_link;

    if (abi->machine != EM_AARCH64 || !register_is_known(registers, abi->return_address))
        return false;

    const struct code_info *caller = address_space_lookup(state->space, code_address(link) - 1);
    if (!caller || (code && caller->frame == code->frame) ||
        (stack_copy_read(state->copy, registers->values[abi->frame_pointer] + sizeof(link), &saved_link) &&
         saved_link == link))
        return false;
    registers->pc = code_address(link);
    register_forget(registers, abi->return_address);
    state->after_call = true;
    return true;
}

static bool step_by_frame_pointer(struct unwind_state *state)
{
    unsigned pointer = state->abi->frame_pointer;
    uint64_t record = state->registers.values[pointer], slot = record + sizeof(record), next, return_address;

    if (!register_is_known(&state->registers, pointer) || record < state->lowest_address ||
        !stack_copy_read(state->copy, record, &next) ||
        !stack_copy_read(state->copy, slot, &return_address) ||
        !address_space_region(state->space, code_address(return_address)))
        return false;
    return_to(state, return_address, slot);
    register_set(&state->registers, pointer, next);
    return true;
}

static enum step_result step_to_caller(struct unwind_state *state)
{
    const struct code_info *code = current_code(state);

    if (code && code->rule)
        return step_by_rule(state, code->rule);
    /* The frame pointer belongs to some frame further up, and following it would skip the ones between. */
    if (!code && state->after_call)
        return STEP_STUCK;
    return step_by_link_register(state, code) || (code && step_by_frame_pointer(state)) ? STEP_TAKEN
                                                                                        : STEP_STUCK;
}

enum scan_result {
    FOUND_NOTHING,
    FOUND_CALLER,   /* the state is in the very function whose address was missing */
    FOUND_ANCESTOR, /* the state is further up, with frames missing below it */
};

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
static uint64_t callee_before(const struct unwind_state *state, uint64_t return_address)
{
    const struct code_region *region = address_space_region(state->space, return_address - 1);
    uint8_t before[8];

    if (!region || !region->binary->image)
        return 0;

    uint64_t address = address_space_lookup(state->space, return_address - 1)->address + 1;
    if (elf_file_read_code(region->binary->image->file, address - sizeof(before), before, sizeof(before)) !=
        sizeof(before))
        return 0;
    return (state->abi->machine == EM_AARCH64 ? arm64_callee : x86_64_callee)(before, return_address);
}

/* A stack holds many old return addresses, but unwinding from them seldom reaches its end. */
static bool leads_to_outermost(struct unwind_state state)
{
    for (size_t depth = 0; depth < STACK_DEPTH_LIMIT; depth++) {
        enum step_result result = step_to_caller(&state);

        if (result != STEP_TAKEN)
            return result == STEP_OUTERMOST;
    }
    return false;
}

/* Looks for a point in `callee` at which its frame has just the size to return to `return_address`. */
static bool resume_in(struct unwind_state *state, uint64_t callee, uint64_t return_address)
{
    const struct code_info *code = address_space_lookup(state->space, callee);
    uint64_t bias = code ? callee - code->address : 0, end = code ? code->function_end : 0;
    struct unwind_state guess = *state;

    guess.after_call = false;
    register_forget(&guess.registers, state->abi->return_address);
    for (size_t row = 0; row < ROW_LIMIT && code && code->rule && code->address < end; row++) {
        guess.registers.pc = code->address + bias;

        struct unwind_state caller = guess;
        if (step_to_caller(&caller) == STEP_TAKEN && caller.registers.pc == return_address &&
            leads_to_outermost(caller)) {
            *state = guess;
            return true;
        }
        code = address_space_lookup(state->space, code->rule->end + bias);
    }
    return false;
}

/* If the frame pointer was saved, then just below the return address. */
static bool resume_above(const struct unwind_state *state, uint64_t return_address, uint64_t slot,
                         struct unwind_state *ancestor)
{
    uint64_t saved_pointer;

    *ancestor = *state;
    return_to(ancestor, return_address, slot);
    if (leads_to_outermost(*ancestor))
        return true;
    if (!stack_copy_read(state->copy, slot - sizeof(slot), &saved_pointer))
        return false;
    register_set(&ancestor->registers, state->abi->frame_pointer, saved_pointer);
    return leads_to_outermost(*ancestor);
}

/*
 * Searches the stack for a way on when a return address is missing. The usual cause is a return probe: it
 * overwrites the address with that of its trampoline, and only the kernel keeps the original.
 */
static enum scan_result scan_stack(struct unwind_state *state)
{
    struct unwind_state ancestor;
    bool has_ancestor = false;
    size_t candidates = 0;
    uint64_t word;

    for (uint64_t slot = state->lowest_address;
         slot - state->lowest_address < SEARCH_SIZE_LIMIT && candidates < CANDIDATE_LIMIT &&
         stack_copy_read(state->copy, slot, &word);
         slot += sizeof(word)) {
        uint64_t return_address = code_address(word), callee = callee_before(state, return_address);

        if (!callee)
            continue;
        candidates++;
        if (resume_in(state, callee, return_address))
            return FOUND_CALLER;
        has_ancestor = has_ancestor || resume_above(state, return_address, slot, &ancestor);
    }
    if (!has_ancestor)
        return FOUND_NOTHING;
    *state = ancestor;
    return FOUND_ANCESTOR;
}

struct backtrace {
    const struct stack_frame *frames[USER_DEPTH_LIMIT + 1]; /* innermost first */
    size_t depth;
    bool guessed;
};

static void add_unknown(struct backtrace *backtrace)
{
    backtrace->frames[backtrace->depth++] = stack_frame_of(STACK_FRAME_NOTE, "[unknown]", "");
}

static bool walk(struct unwind_state *state, struct backtrace *backtrace)
{
    while (backtrace->depth < USER_DEPTH_LIMIT) {
        const struct code_info *code = current_code(state);

        if (code)
            backtrace->frames[backtrace->depth++] = code->frame;
        else if (backtrace->depth == 0)
            add_unknown(backtrace);

        backtrace->guessed |= !code || !code->rule;
        enum step_result result = step_to_caller(state);
        if (result == STEP_OUTERMOST)
            return true;
        if (result == STEP_TAKEN)
            continue;

        enum scan_result found = scan_stack(state);
        backtrace->guessed = true;
        if (found == FOUND_NOTHING)
            return false;
        if (found == FOUND_ANCESTOR && backtrace->frames[backtrace->depth - 1]->kind != STACK_FRAME_NOTE)
            add_unknown(backtrace);
    }
    return false;
}

struct unwound unwind(const struct abi *abi, const struct address_space *space,
                      const struct registers *registers, const struct stack_copy *copy,
                      const struct stack *root)
{
    struct unwind_state state = {abi, space, copy, *registers, false, copy->address};
    const struct code_region *innermost = address_space_region(space, registers->pc);
    struct unwound result = {.used_size = copy->size};
    struct backtrace backtrace;

    /* Return addresses are few. Only the sampled addresses fill the cache. */
    if (innermost)
        binary_trim(innermost->binary);
    backtrace.depth = 0;
    backtrace.guessed = false;
    result.whole = walk(&state, &backtrace);
    /* Never 0, since a sample with no stack at all is taken for that of an exiting thread. */
    if (result.whole && !backtrace.guessed)
        result.used_size = MIN(copy->size, MAX(state.lowest_address - copy->address, sizeof(uint64_t)));

    result.stack = result.whole ? root : stack_push_note(root, "[truncated]");
    while (backtrace.depth > 0)
        result.stack = stack_push(result.stack, backtrace.frames[--backtrace.depth]);
    return result;
}

bool unwind_find(const struct abi *abi, const struct address_space *space, const struct registers *registers,
                 const struct stack_copy *copy, bool (*is_wanted)(const struct stack_frame *frame),
                 struct found_frame *found)
{
    struct unwind_state state = {abi, space, copy, *registers, false, copy->address};

    for (size_t depth = 0; depth < USER_DEPTH_LIMIT; depth++) {
        const struct code_info *code = current_code(&state);
        bool wanted = code && is_wanted(code->frame);

        if (wanted)
            *found = (struct found_frame){state.registers, state.lowest_address, 0};

        enum step_result result = step_to_caller(&state);
        if (wanted)
            found->end = state.lowest_address;
        if (wanted || result != STEP_TAKEN)
            return wanted;
    }
    return false;
}
