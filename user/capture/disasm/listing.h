/* Ranges of a file's code, decoded, and where control leaves them. */
#pragma once

#include "capture/disasm/instruction.h"
#include "lib/base/memory.h"
#include "lib/elf/file.h"

struct disasm {
    struct elf_file *file;
    const struct architecture *architecture;
};

typedef ARRAY(struct instruction) listing;
typedef ARRAY(uint64_t) address_array;

/* False if we cannot decode that file's architecture. */
bool disasm_init(struct disasm *disasm, struct elf_file *file);

/* Stops at what it cannot decode: a probe placed inside an instruction would wreck the program. */
listing disasm_list(const struct disasm *disasm, uint64_t address, uint64_t size);

bool listing_jumps_to(const listing *list, uint64_t address);

/* The name that a call or jump reaches through the PLT or the GOT, or NULL. */
const char *disasm_callee(const struct disasm *disasm, const struct instruction *instruction);

struct exits {
    address_array addresses;
    /* Some are jumps out of the file, so they come before the end, and the result is not known there. */
    bool incomplete;
};

/* Its return instructions, with those of its cold parts and of the functions that it tail-calls. */
struct exits disasm_find_exits(const struct disasm *disasm, const struct elf_function *function);

bool addresses_contain(const address_array *addresses, uint64_t address);
