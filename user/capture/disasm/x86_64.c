#include <capstone/capstone.h>
#include <elf.h>

#include "capture/disasm/instruction.h"
#include "registers.h"

#define WORD_OF(name) ((int)(offsetof(struct pt_regs_x86_64, name) / sizeof(__u64)))
#define SP WORD_OF(sp)
#define LETTERED(name, letter)                                                                               \
    [WORD_OF(name)] = {X86_REG_R##letter##X, X86_REG_E##letter##X, X86_REG_##letter##X, X86_REG_##letter##L, \
                       X86_REG_##letter##H}
#define NAMED(name, upper) \
    [WORD_OF(name)] = {X86_REG_R##upper, X86_REG_E##upper, X86_REG_##upper, X86_REG_##upper##L}
#define NUMBERED(n) [WORD_OF(r##n)] = {X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B}

static int register_number(x86_reg name)
{
    static const x86_reg names[][5] = {
        LETTERED(ax, A), LETTERED(bx, B), LETTERED(cx, C), LETTERED(dx, D), NAMED(si, SI), NAMED(di, DI),
        NAMED(bp, BP),   NAMED(sp, SP),   NUMBERED(8),     NUMBERED(9),     NUMBERED(10),  NUMBERED(11),
        NUMBERED(12),    NUMBERED(13),    NUMBERED(14),    NUMBERED(15),
    };

    for (size_t number = 0; name != X86_REG_INVALID && number < COUNT_OF(names); number++) {
        for (size_t i = 0; i < COUNT_OF(names[0]); i++) {
            if (names[number][i] == name)
                return number;
        }
    }
    return NO_REGISTER;
}

/* The result lasts until the next call. */
static const cs_insn *disassemble(const uint8_t *bytes, size_t size, uint64_t address)
{
    static csh handle;
    static cs_insn *decoded;

    if (!handle && cs_open(CS_ARCH_X86, CS_MODE_64, &handle) == CS_ERR_OK) {
        cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
        decoded = cs_malloc(handle);
    }
    return decoded && cs_disasm_iter(handle, &bytes, &size, &address, decoded) ? decoded : NULL;
}

static bool is_in_group(const cs_insn *decoded, uint8_t group)
{
    for (size_t i = 0; i < decoded->detail->groups_count; i++) {
        if (decoded->detail->groups[i] == group)
            return true;
    }
    return false;
}

static bool decode_flow(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_x86_op *operand = decoded->detail->x86.operands;

    if (decoded->id == X86_INS_RET) {
        instruction->flow = FLOW_RETURN;
        return true;
    }
    if (decoded->id != X86_INS_CALL && !is_in_group(decoded, X86_GRP_JUMP))
        return false;
    instruction->flow = decoded->id == X86_INS_CALL  ? FLOW_CALL
                        : decoded->id == X86_INS_JMP ? FLOW_JUMP
                                                     : FLOW_BRANCH;
    if (operand->type == X86_OP_IMM) {
        instruction->target = operand->imm;
        instruction->simulated = true;
    } else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP) {
        instruction->slot = decoded->address + decoded->size + operand->mem.disp;
    }
    return true;
}

static bool is_on_stack(const x86_op_mem *memory)
{
    return (memory->base == X86_REG_RSP || memory->base == X86_REG_RBP) && memory->index == X86_REG_INVALID &&
           memory->segment == X86_REG_INVALID;
}

/* For instructions that write their first operand and nothing else. */
static bool decode_assignment(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_x86_op *to = decoded->detail->x86.operands, *from = to + 1;
    bool in_memory = to->type == X86_OP_MEM;
    int destination = register_number(in_memory ? to->mem.base : to->reg);

    if (in_memory && !is_on_stack(&to->mem))
        return false;
    if (!in_memory && destination == SP) {
        bool plain = (decoded->id == X86_INS_SUB || decoded->id == X86_INS_ADD) && from->type == X86_OP_IMM;

        instruction->stack_change = !plain ? 0 : decoded->id == X86_INS_SUB ? -from->imm : from->imm;
        return plain;
    }
    if (!in_memory && destination != NO_REGISTER)
        instruction->written = 1ULL << destination;

    if (decoded->id == X86_INS_MOV && from->type == X86_OP_MEM && from->size == 8) {
        instruction->loads_word = true;
        instruction->load_base = register_number(from->mem.base);
        instruction->load_offset = from->mem.disp;
    }

    int source =
        decoded->id == X86_INS_MOV && from->type == X86_OP_REG ? register_number(from->reg) : NO_REGISTER;
    if (source != NO_REGISTER && source != SP && destination != NO_REGISTER && to->size >= 4)
        instruction->copies[instruction->copy_count++] = (struct register_copy){
            source, destination, in_memory, to->size == 4, in_memory ? to->mem.disp : 0};
    return !in_memory || decoded->id == X86_INS_MOV || decoded->id == X86_INS_MOVAPS ||
           decoded->id == X86_INS_MOVUPS;
}

static bool decode_effects(const cs_insn *decoded, struct instruction *instruction)
{
    switch (decoded->id) {
    case X86_INS_PUSH:
        instruction->simulated = decoded->detail->x86.operands[0].type == X86_OP_REG;
        instruction->stack_change = -8;
        return true;
    case X86_INS_POP:
        instruction->stack_change = 8;
        return false;
    case X86_INS_NOP:
        instruction->simulated = decoded->size == 1;
        return true;
    case X86_INS_ENDBR64:
    case X86_INS_CMP:
    case X86_INS_TEST:
        return true;
    case X86_INS_MOV:
    case X86_INS_MOVABS:
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
    case X86_INS_MOVZX:
    case X86_INS_LEA:
    case X86_INS_ADD:
    case X86_INS_SUB:
    case X86_INS_AND:
    case X86_INS_OR:
    case X86_INS_XOR:
    case X86_INS_SHL:
    case X86_INS_SHR:
    case X86_INS_SAR:
    case X86_INS_SETE:
    case X86_INS_SETNE:
    case X86_INS_CMOVE:
    case X86_INS_CMOVNE:
    case X86_INS_PXOR:
    case X86_INS_MOVD:
    case X86_INS_MOVQ:
    case X86_INS_MOVAPS:
    case X86_INS_MOVUPS:
    case X86_INS_MOVDQA:
    case X86_INS_MOVDQU:
        return decode_assignment(decoded, instruction);
    default:
        return false;
    }
}

static bool decode(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *instruction)
{
    const cs_insn *decoded = disassemble(bytes, size, address);

    if (!decoded)
        return false;
    *instruction = (struct instruction){.address = address, .size = decoded->size};
    if (!decode_flow(decoded, instruction))
        instruction->understood = decode_effects(decoded, instruction);
    return true;
}

static uint64_t stub_slot(const uint8_t *bytes, size_t size, uint64_t address)
{
    const cs_insn *first = disassemble(bytes, size, address);
    size_t skip = first && first->id == X86_INS_ENDBR64 ? first->size : 0;
    struct instruction jump;

    return decode(bytes + skip, size - skip, address + skip, &jump) && jump.flow == FLOW_JUMP ? jump.slot : 0;
}

const struct architecture x86_64_architecture = {
    .machine = EM_X86_64,
    .stack_pointer = SP,
    .program_counter = WORD_OF(ip),
    .result = WORD_OF(ax),
    .arguments = {WORD_OF(di), WORD_OF(si), WORD_OF(dx), WORD_OF(cx), WORD_OF(r8), WORD_OF(r9)},
    .argument_count = 6,
    .return_address_size = 8,
    .returns_are_dear = true,
    .decode = decode,
    .stub_slot = stub_slot,
};
