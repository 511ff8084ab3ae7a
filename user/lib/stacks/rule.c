#include "lib/stacks/rule.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"

const struct abi *abi_of(int machine)
{
    static const struct abi x86_64 = {EM_X86_64, 7, 6, 16}, arm64 = {EM_AARCH64, 31, 29, 30};

    return machine == EM_X86_64 ? &x86_64 : machine == EM_AARCH64 ? &arm64 : NULL;
}

bool stack_copy_read(const struct stack_copy *copy, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - copy->address;

    if (offset >= copy->size || copy->size - offset < sizeof(*value))
        return false;
    memcpy(value, copy->bytes + offset, sizeof(*value));
    return true;
}

static struct expression copy_expression(const Dwarf_Op *operations, size_t count)
{
    size_t size = count * sizeof(*operations);

    return (struct expression){memcpy(allocate(size), operations, size), count};
}

struct rule *rule_new(Dwarf_Frame *row, const struct abi *abi)
{
    struct saved_register saved[REGISTER_COUNT];
    struct rule rule = {0};
    Dwarf_Op *operations, room[3];
    size_t count;

    rule.return_register = dwarf_frame_info(row, NULL, &rule.end, &rule.signal);
    if (rule.return_register >= REGISTER_COUNT || dwarf_frame_cfa(row, &operations, &count) != 0 || !count)
        return NULL;
    rule.frame_address = copy_expression(operations, count);

    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (number == abi->stack_pointer || dwarf_frame_register(row, number, room, &operations, &count) != 0)
            continue;
        /* Other undefined registers count as unchanged, since libdw takes x86-64's rbx for one. */
        if (count)
            saved[rule.saved_count++] = (struct saved_register){number, copy_expression(operations, count)};
        else if (operations && number == rule.return_register)
            rule.outermost = true;
    }

    struct rule *result = allocate(sizeof(rule) + rule.saved_count * sizeof(*saved));
    *result = rule;
    memcpy(result->saved, saved, rule.saved_count * sizeof(*saved));
    return result;
}

void rule_free(struct rule *rule)
{
    if (!rule)
        return;
    for (size_t i = 0; i < rule->saved_count; i++)
        free(rule->saved[i].place.operations);
    free(rule->frame_address.operations);
    free(rule);
}

struct evaluation {
    const struct registers *registers;
    const struct stack_copy *copy;
    uint64_t frame_address;
};

struct operands {
    uint64_t values[16];
    size_t count;
};

static bool push(struct operands *operands, uint64_t value)
{
    if (operands->count == COUNT_OF(operands->values))
        return false;
    operands->values[operands->count++] = value;
    return true;
}

static bool pop(struct operands *operands, uint64_t *value)
{
    if (operands->count == 0)
        return false;
    *value = operands->values[--operands->count];
    return true;
}

static bool push_register(struct operands *operands, const struct registers *registers, uint64_t number,
                          uint64_t offset)
{
    return register_is_known(registers, number) && push(operands, registers->values[number] + offset);
}

static bool combine(struct operands *operands, uint8_t atom)
{
    uint64_t left, right;

    if (!pop(operands, &right) || !pop(operands, &left))
        return false;
    switch (atom) {
    case DW_OP_plus:
        return push(operands, left + right);
    case DW_OP_minus:
        return push(operands, left - right);
    case DW_OP_mul:
        return push(operands, left * right);
    case DW_OP_and:
        return push(operands, left & right);
    case DW_OP_shl:
        return right < 64 && push(operands, left << right);
    case DW_OP_ge:
        return push(operands, (int64_t)left >= (int64_t)right);
    default:
        return false;
    }
}

static bool execute(const Dwarf_Op *operation, const struct evaluation *with, struct operands *operands)
{
    uint64_t value;

    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(operands, operation->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(operands, operation->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(operands, with->registers, operation->atom - DW_OP_breg0, operation->number);
    case DW_OP_bregx:
        return push_register(operands, with->registers, operation->number, operation->number2);
    case DW_OP_regx:
        return push_register(operands, with->registers, operation->number, 0);
    case DW_OP_call_frame_cfa:
        return push(operands, with->frame_address);
    case DW_OP_plus_uconst:
        return pop(operands, &value) && push(operands, value + operation->number);
    case DW_OP_deref:
        return pop(operands, &value) && stack_copy_read(with->copy, value, &value) && push(operands, value);
    case DW_OP_drop:
        return pop(operands, &value);
    case DW_OP_stack_value:
        return true;
    default:
        return combine(operands, operation->atom);
    }
}

/* Runs the part of DWARF's stack machine that unwind tables use. */
static bool expression_value(const struct expression *expression, const struct evaluation *with,
                             uint64_t *value)
{
    struct operands operands;

    operands.count = 0;
    for (size_t i = 0; i < expression->count; i++) {
        if (!execute(&expression->operations[i], with, &operands))
            return false;
    }
    return pop(&operands, value);
}

/* Reads the value at the location that the expression describes. */
static bool expression_fetch(const struct expression *expression, const struct evaluation *with,
                             uint64_t *value)
{
    if (!expression_value(expression, with, value))
        return false;

    uint8_t last = expression->operations[expression->count - 1].atom;
    return last == DW_OP_stack_value || last == DW_OP_regx || stack_copy_read(with->copy, *value, value);
}

/* The offset from the frame's address, if that is all there is to a place. */
static bool is_in_frame(const struct expression *place, int64_t *offset)
{
    if (place->count != 2 || place->operations[0].atom != DW_OP_call_frame_cfa ||
        place->operations[1].atom != DW_OP_plus_uconst)
        return false;
    *offset = place->operations[1].number;
    return true;
}

/*
 * An arm64 frame record does not tell the caller's stack pointer. But if the caller keeps a record too,
 * the frame pointer leads to it, and the rule says where in the frame it lies.
 */
static bool locate_by_frame_record(const struct rule *rule, const struct abi *abi, struct evaluation *with)
{
    unsigned pointer = abi->frame_pointer;
    int64_t offset;

    if (register_is_known(with->registers, abi->stack_pointer) ||
        !register_is_known(with->registers, pointer))
        return false;
    for (size_t i = 0; i < rule->saved_count; i++) {
        if (rule->saved[i].number == pointer && is_in_frame(&rule->saved[i].place, &offset)) {
            with->frame_address = with->registers->values[pointer] - offset;
            return true;
        }
    }
    return false;
}

/* x86-64's tables still name a register's slot after it has been popped, which puts it below the copy. */
static bool was_popped(const struct expression *place, const struct evaluation *with)
{
    int64_t offset;

    return is_in_frame(place, &offset) && with->frame_address + offset < with->copy->address;
}

bool rule_apply(const struct rule *rule, const struct abi *abi, const struct stack_copy *copy,
                struct registers *registers)
{
    struct evaluation with = {registers, copy, 0};
    struct registers caller = *registers;
    uint64_t value;

    if (expression_value(&rule->frame_address, &with, &value))
        with.frame_address = value;
    else if (!locate_by_frame_record(rule, abi, &with))
        return false;

    for (const struct saved_register *saved = rule->saved; saved < rule->saved + rule->saved_count; saved++) {
        if (expression_fetch(&saved->place, &with, &value))
            register_set(&caller, saved->number, value);
        else if (!was_popped(&saved->place, &with))
            register_forget(&caller, saved->number);
    }
    if (!register_is_known(&caller, rule->return_register))
        return false;
    caller.pc = caller.values[rule->return_register];
    /* The call overwrote it, so the caller must have its own saved. */
    if (!rule->signal)
        register_forget(&caller, rule->return_register);
    register_set(&caller, abi->stack_pointer, with.frame_address);
    *registers = caller;
    return true;
}
