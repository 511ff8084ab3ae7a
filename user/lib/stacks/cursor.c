#include "lib/stacks/cursor.h"

const struct code_info *cursor_place(const struct cursor *cursor)
{
    /* A call that never returns may be its function's last instruction. */
    return address_space_lookup(cursor->space, cursor->registers.pc - cursor->after_call);
}

void cursor_return_to(struct cursor *cursor, uint64_t return_address, uint64_t slot)
{
    const struct abi *abi = cursor->abi;

    cursor->registers.pc = code_address(return_address);
    cursor->after_call = true;
    cursor->floor = slot + sizeof(slot);
    register_forget(&cursor->registers, abi->return_address);
    /* arm64 keeps the return address at the bottom of a frame of unknown size. */
    if (abi->machine == EM_AARCH64)
        register_forget(&cursor->registers, abi->stack_pointer);
    else
        register_set(&cursor->registers, abi->stack_pointer, cursor->floor);
}

static enum step_result step_by_rule(struct cursor *cursor, const struct rule *rule)
{
    struct registers *registers = &cursor->registers;

    if (rule->outermost)
        return STEP_OUTERMOST;
    if (!rule_apply(rule, cursor->abi, cursor->copy, registers))
        return STEP_STUCK;
    registers->pc = code_address(registers->pc);
    cursor->after_call = !rule->signal;
    cursor->floor = registers->values[cursor->abi->stack_pointer];
    return STEP_TAKEN;
}

/*
 * arm64's PLT stubs and vDSO have no tables, and mostly no frame. If they do have one, the frame pointer
 * is at the top of the stack, and the record there repeats the link register or that leads back inside.
 */
static bool step_by_link_register(struct cursor *cursor, const struct code_info *place)
{
    const struct abi *abi = cursor->abi;
    struct registers *registers = &cursor->registers;
    uint64_t link = registers->values[abi->return_address], saved_link;

    if (abi->machine != EM_AARCH64 || !register_is_known(registers, abi->return_address))
        return false;

    const struct code_info *caller = address_space_lookup(cursor->space, code_address(link) - 1);
    if (!caller || (place && caller->frame == place->frame) ||
        (stack_copy_read(cursor->copy, registers->values[abi->frame_pointer] + sizeof(link), &saved_link) &&
         saved_link == link))
        return false;
    registers->pc = code_address(link);
    register_forget(registers, abi->return_address);
    cursor->after_call = true;
    return true;
}

static bool step_by_frame_pointer(struct cursor *cursor)
{
    unsigned pointer = cursor->abi->frame_pointer;
    uint64_t record = cursor->registers.values[pointer], slot = record + sizeof(record), next, return_address;

    if (!register_is_known(&cursor->registers, pointer) || record < cursor->floor ||
        !stack_copy_read(cursor->copy, record, &next) ||
        !stack_copy_read(cursor->copy, slot, &return_address) ||
        !address_space_region(cursor->space, code_address(return_address)))
        return false;
    cursor_return_to(cursor, return_address, slot);
    register_set(&cursor->registers, pointer, next);
    return true;
}

enum step_result cursor_step(struct cursor *cursor)
{
    const struct code_info *place = cursor_place(cursor);

    if (place && place->rule)
        return step_by_rule(cursor, place->rule);
    /* The frame pointer belongs to some frame further up, and following it would skip the ones between. */
    if (!place && cursor->after_call)
        return STEP_STUCK;
    return step_by_link_register(cursor, place) || (place && step_by_frame_pointer(cursor)) ? STEP_TAKEN
                                                                                            : STEP_STUCK;
}
