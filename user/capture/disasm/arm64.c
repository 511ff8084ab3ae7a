#include <elf.h>
#include <string.h>

#include "capture/disasm/instruction.h"
#include "registers.h"

#define SP ((int)(offsetof(struct pt_regs_arm64, sp) / sizeof(__u64)))
#define PC ((int)(offsetof(struct pt_regs_arm64, pc) / sizeof(__u64)))
#define FRAME_POINTER 29
#define BTI_C 0xd503245f

static uint32_t bits(uint32_t word, int lowest, int count)
{
    return word >> lowest & ((1U << count) - 1);
}

static int64_t signed_bits(uint32_t word, int lowest, int count)
{
    int64_t sign = 1LL << (count - 1);

    return (bits(word, lowest, count) ^ sign) - sign;
}

/* Register 31 is the zero register here. */
static void writes(struct instruction *instruction, int number)
{
    if (number != SP)
        instruction->written |= 1ULL << number;
}

static bool decode_flow(uint32_t word, struct instruction *instruction)
{
    int64_t words;

    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        instruction->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
        words = signed_bits(word, 0, 26);
    } else if ((word & 0xff000010) == 0x54000000 || (word & 0x7e000000) == 0x34000000) { /* b.cond, cbz */
        instruction->flow = FLOW_BRANCH;
        words = signed_bits(word, 5, 19);
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
        instruction->flow = FLOW_BRANCH;
        words = signed_bits(word, 5, 14);
    } else if ((word & 0xfe000000) == 0xd6000000) { /* br, blr, ret, and their authenticating forms */
        instruction->flow = bits(word, 21, 2) == 0   ? FLOW_JUMP
                            : bits(word, 21, 2) == 1 ? FLOW_CALL
                                                     : FLOW_RETURN;
        instruction->simulated = (word & 0xff9ffc1f) == 0xd61f0000;
        instruction->unsafe = !instruction->simulated;
        return true;
    } else {
        return false;
    }
    instruction->target = instruction->address + 4 * words;
    instruction->simulated = true;
    return true;
}

static bool decode_arithmetic(uint32_t word, struct instruction *instruction)
{
    int destination = bits(word, 0, 5), source = bits(word, 5, 5);
    bool add_immediate = (word & 0x3f800000) == 0x11000000;
    bool may_name_sp = add_immediate || (word & 0x3fe00000) == 0x0b200000 /* add, extended */ ||
                       ((word & 0x1f800000) == 0x12000000 && bits(word, 29, 2) != 3) /* and, orr, eor */;

    if (destination == SP && may_name_sp) {
        int32_t amount = bits(word, 10, 12) << 12 * bits(word, 22, 1);

        instruction->stack_change = bits(word, 30, 1) ? -amount : amount;
        return add_immediate && source == SP;
    }
    writes(instruction, destination);
    if ((word & 0x7fe0ffe0) == 0x2a0003e0 && destination != SP && (int)bits(word, 16, 5) != SP) /* mov */
        instruction->copies[instruction->copy_count++] =
            (struct register_copy){.from = bits(word, 16, 5), .to = destination, .narrow = !(word >> 31)};
    return true;
}

struct access {
    bool load, before, after; /* the last two: the base register moves */
    int size;                 /* of each register, in bytes */
    int32_t offset;
    int registers[2], count;
};

static bool parse_access(uint32_t word, struct access *access)
{
    bool vector = bits(word, 26, 1);

    *access = (struct access){.registers = {bits(word, 0, 5), bits(word, 10, 5)}, .count = 1};
    if ((word & 0x3a000000) == 0x28000000) { /* a pair */
        access->count = 2;
        access->load = bits(word, 22, 1);
        access->size = 4 << (vector ? bits(word, 30, 2) : word >> 31);
        access->offset = signed_bits(word, 15, 7) * access->size;
        access->after = bits(word, 23, 2) == 1;
        access->before = bits(word, 23, 2) == 3;
        return vector || !bits(word, 30, 1);
    }
    access->load = vector ? bits(word, 22, 1) : bits(word, 22, 2) != 0;
    access->size = vector && bits(word, 23, 1) ? 16 : 1 << bits(word, 30, 2);
    if ((word & 0x3b000000) == 0x39000000) { /* a scaled offset */
        access->offset = bits(word, 10, 12) * access->size;
        return true;
    }
    if ((word & 0x3b200000) == 0x38000000) {
        access->offset = signed_bits(word, 12, 9);
        access->after = bits(word, 10, 2) == 1;
        access->before = bits(word, 10, 2) == 3;
        return true;
    }
    return (word & 0x3b200c00) == 0x38200800 && access->load; /* an index register */
}

static bool decode_access(uint32_t word, struct instruction *instruction)
{
    int base = bits(word, 5, 5);
    struct access access;

    if (!parse_access(word, &access))
        return false;

    instruction->loads_word = (word & 0xffc00000) == 0xf9400000;
    instruction->load_base = base;
    instruction->load_offset = access.offset;

    bool moves_base = access.before || access.after;
    if (moves_base && base == SP)
        instruction->stack_change = access.offset;
    else if (moves_base)
        writes(instruction, base);
    /* A store elsewhere could change what a probe is to read. */
    if (!access.load && (access.after || (base != SP && (base != FRAME_POINTER || moves_base))))
        return false;

    for (int i = 0; i < access.count && !bits(word, 26, 1); i++) {
        int number = access.registers[i];
        int32_t offset = (access.before ? 0 : access.offset) + i * access.size;

        if (access.load)
            writes(instruction, number);
        else if (number != SP && access.size >= 4)
            instruction->copies[instruction->copy_count++] =
                (struct register_copy){number, base, true, access.size == 4, offset};
    }
    return true;
}

/* Other vector instructions write only vector registers. */
static bool may_write_integer(uint32_t word)
{
    return (word & 0x5f20fc00) == 0x1e200000 /* fmov, fcvtzs */ ||
           (word & 0x5f200000) == 0x1e000000 /* fcvtzs, fixed-point */ ||
           (word & 0xbfe0ec00) == 0x0e002c00 /* smov, umov */ || (word & 0xfff00000) == 0xd5300000 /* mrs */;
}

static bool decode_effects(uint32_t word, struct instruction *instruction)
{
    if ((word & 0x3b000000) == 0x18000000) {
        /* A literal load: before 6.1.114 the kernel simulates it with a raw read, and may panic. */
        instruction->unsafe = true;
        writes(instruction, bits(word, 0, 5));
        return true;
    }
    if ((word & 0xfffff01f) == 0xd503201f) { /* nop, bti, paciasp */
        instruction->written = 1ULL << 17 | 1ULL << 30;
        return true;
    }
    if ((word & 0x3fe00000) == 0x3a400000) /* ccmp, whose low bits are flags and no register */
        return true;
    if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000) {
        instruction->simulated = (word & 0x1f000000) == 0x10000000; /* adr, adrp */
        return decode_arithmetic(word, instruction);
    }
    if ((word & 0x0e000000) == 0x0e000000 || (word & 0xfff00000) == 0xd5300000) { /* vectors, mrs */
        if (may_write_integer(word))
            writes(instruction, bits(word, 0, 5));
        return true;
    }
    return (word & 0x0a000000) == 0x08000000 && decode_access(word, instruction);
}

static bool decode(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *instruction)
{
    uint32_t word;

    if (size < sizeof(word) || address % sizeof(word))
        return false;
    memcpy(&word, bytes, sizeof(word));
    *instruction = (struct instruction){.address = address, .size = sizeof(word)};
    if (!decode_flow(word, instruction))
        instruction->understood = decode_effects(word, instruction);
    return true;
}

static uint64_t stub_slot(const uint8_t *bytes, size_t size, uint64_t address)
{
    uint32_t words[3];

    if (size < sizeof(words))
        return 0;
    memcpy(words, bytes, sizeof(words));

    int first = words[0] == BTI_C;
    uint32_t page = words[first], load = words[first + 1];
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211) /* adrp x16; ldr x17, [x16] */
        return 0;
    int64_t pages = signed_bits(page, 5, 19) * 4 + bits(page, 29, 2);
    return ((address + 4 * first) & ~0xfffULL) + pages * 0x1000 + bits(load, 10, 12) * 8;
}

const struct architecture arm64_architecture = {
    .machine = EM_AARCH64,
    .stack_pointer = SP,
    .program_counter = PC,
    .result = 0,
    .arguments = {0, 1, 2, 3, 4, 5, 6, 7},
    .argument_count = 8,
    .link_register = 30,
    .decode = decode,
    .stub_slot = stub_slot,
};
