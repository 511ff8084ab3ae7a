/* A rule leads from a stack frame to its caller's. It is a row of the unwind tables, cached outside libdw. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/base/common.h"

#define REGISTER_COUNT 32

/* By their DWARF numbers. */
struct registers {
    uint64_t pc;
    uint64_t values[REGISTER_COUNT];
    uint64_t known; /* a bit for each value */
};

/* A copy of the top of a thread's stack. */
struct stack_copy {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
};

struct abi {
    int machine; /* EM_X86_64 or EM_AARCH64 */
    unsigned stack_pointer, frame_pointer, return_address;
};

/* NULL if we cannot unwind it. */
const struct abi *abi_of(int machine);

static inline bool register_is_known(const struct registers *registers, uint64_t number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= 1ULL << number;
}

static inline void register_forget(struct registers *registers, unsigned number)
{
    registers->known &= ~(1ULL << number);
}

bool stack_copy_read(const struct stack_copy *copy, uint64_t address, uint64_t *value);

struct expression {
    Dwarf_Op *operations;
    size_t count;
};

struct rule {
    uint64_t end;   /* it holds up to this address */
    bool outermost; /* the frame has no caller */
    bool signal;    /* the caller was interrupted, so its pc is no return address */
    unsigned return_register;
    struct expression frame_address;
    size_t saved_count;
    struct saved_register {
        unsigned number;
        struct expression place;
    } saved[];
};

/* NULL if the row is of no use. */
struct rule *rule_new(Dwarf_Frame *row, const struct abi *abi);
void rule_free(struct rule *rule);

/* Turns `registers` into the caller's. If it fails, they stay as they were. */
bool rule_apply(const struct rule *rule, const struct abi *abi, const struct stack_copy *copy,
                struct registers *registers);
