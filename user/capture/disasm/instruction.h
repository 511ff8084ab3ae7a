/* As much of machine code as it takes to place a probe. Registers are numbered by their word in pt_regs. */
#pragma once

#include "lib/base/common.h"

#define REGISTER_LIMIT 33
#define NO_REGISTER (-1)

enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_JUMP,
    FLOW_BRANCH, /* a conditional jump */
    FLOW_RETURN,
};

/* A register's value goes to register `to`, or if `in_memory` to the stack at `to` + `offset`. */
struct register_copy {
    int from, to;
    bool in_memory, narrow; /* narrow: only 32 bits */
    int32_t offset;
};

struct instruction {
    uint64_t address;
    uint8_t size;
    enum flow flow;
    uint64_t target; /* of a direct call or jump */
    uint64_t slot;   /* where an indirect one finds its target, if that is a fixed address */

    /* The kernel single-steps most instructions, which costs a second trap. */
    bool simulated;
    bool unsafe; /* never to be probed */

    /* Its effects, if `understood`. Offsets of copies are from the stack pointer after the change. */
    bool understood;
    uint64_t written; /* a bit for each register but the stack pointer */
    int32_t stack_change;
    struct register_copy copies[2];
    uint8_t copy_count;

    bool loads_word; /* from `load_base` + `load_offset` */
    uint8_t load_base;
    int32_t load_offset;
};

struct architecture {
    int machine;
    int stack_pointer, program_counter, result;
    int arguments[8];
    int argument_count;
    int return_address_size; /* on the stack */
    int link_register;       /* it has the return address, if the stack does not */
    /* Whether probes on return instructions cost more than one return probe. */
    bool returns_are_dear;

    bool (*decode)(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *instruction);
    /* The GOT slot through which this code jumps at once, if it is a PLT stub; else 0. */
    uint64_t (*stub_slot)(const uint8_t *bytes, size_t size, uint64_t address);
};

extern const struct architecture arm64_architecture;
#ifdef __x86_64__
extern const struct architecture x86_64_architecture;
#define NATIVE_ARCHITECTURE (&x86_64_architecture)
#else
#define NATIVE_ARCHITECTURE (&arm64_architecture)
#endif
