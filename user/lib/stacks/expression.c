#include "lib/stacks/expression.h"

#include <dwarf.h>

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

bool expression_value(const struct expression *expression, const struct evaluation *with, uint64_t *value)
{
    struct operands operands;

    operands.count = 0;
    for (size_t i = 0; i < expression->count; i++) {
        if (!execute(&expression->operations[i], with, &operands))
            return false;
    }
    return pop(&operands, value);
}

bool expression_fetch(const struct expression *expression, const struct evaluation *with, uint64_t *value)
{
    if (!expression_value(expression, with, value))
        return false;

    uint8_t last = expression->operations[expression->count - 1].atom;
    return last == DW_OP_stack_value || last == DW_OP_regx || stack_copy_read(with->copy, *value, value);
}
