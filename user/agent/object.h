/* A loaded program or library, as the dynamic linker has it in memory. */
#pragma once

#include <link.h>

#include "lib/base/common.h"

struct relocations {
    const Elf64_Rela *items;
    size_t count;
};

struct object {
    uint64_t base;
    const Elf64_Phdr *segments;
    size_t segment_count;
    Elf64_Sym *symbols;
    size_t symbol_count;
    const char *strings;
    struct relocations plt, data;
};

void object_read(struct object *object, const struct dl_phdr_info *info);

const Elf64_Phdr *object_segment(const struct object *object, uint32_t type);
/* The loaded segment around `address`, or NULL. */
const Elf64_Phdr *object_segment_at(const struct object *object, uint64_t address);

static inline bool is_defined_function(const Elf64_Sym *symbol)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
}

/* Makes the bytes writable for the time of `change`. The loader must be done with the object. */
bool object_edit(const struct object *object, void *place, size_t size,
                 void (*change)(void *place, const void *context), const void *context);
/* Atomically, unless the word no longer holds `old`. */
bool object_replace(const struct object *object, uint64_t *word, uint64_t old, uint64_t new);
