/*
 * What we need of a 64-bit ELF file. The file is the traced program's, so it is not trusted: it is read
 * rather than mapped, since truncation would give SIGBUS, and oversized tables are ignored.
 */
#pragma once

#include <elf.h>

#include "lib/base/common.h"

struct elf_file;

struct elf_function {
    const char *name; /* lasts as long as the file is open */
    uint64_t address, size;
    bool is_exported;     /* it is from the dynamic symbol table */
    bool has_variant_abi; /* on arm64, it takes or keeps more registers than other functions */
};

/* NULL unless `fd` is a regular little-endian ELF64 file. `fd` must outlive the result. */
struct elf_file *elf_file_open(int fd);
void elf_file_close(struct elf_file *file);

int elf_file_machine(const struct elf_file *file); /* EM_AARCH64, EM_X86_64, ... */

/* Whether the file has marks. It reads no symbols. */
bool elf_file_has_noted_functions(struct elf_file *file);
/* The defined functions of both symbol tables and of hook_note.h; a name or an address may come more than
 * once. */
const struct elf_function *elf_file_functions(struct elf_file *file, size_t *count);
/* Of a name with several versions, the default one. */
const struct elf_function *elf_file_find(struct elf_file *file, const char *name);
/* The function around `address`, by the symbols or else the unwind table; its name may be NULL. */
bool elf_file_function_at(struct elf_file *file, uint64_t address, struct elf_function *function);

/* The address of a variable that the file defines and exports. */
bool elf_file_variable(struct elf_file *file, const char *name, uint64_t *address);

/* The symbol that the dynamic linker puts in the GOT slot at `address`, or NULL. */
const char *elf_file_slot_symbol(struct elf_file *file, uint64_t address);
/* The reverse: the slot of a function that the file does not define, or 0. */
uint64_t elf_file_import_slot(struct elf_file *file, const char *name);
bool elf_file_section(struct elf_file *file, const char *name, uint64_t *address, uint64_t *size);
/* DT_RUNPATH or DT_RPATH, or NULL. */
const char *elf_file_search_path(struct elf_file *file);

/* These three know only the executable segments. Reading returns the number of bytes that it got. */
size_t elf_file_read_code(const struct elf_file *file, uint64_t address, void *bytes, size_t size);
bool elf_file_code_offset(const struct elf_file *file, uint64_t address, uint64_t *offset);
bool elf_file_code_address(const struct elf_file *file, uint64_t offset, uint64_t *address);
