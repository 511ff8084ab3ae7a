/* A loaded program or library, as the dynamic linker has it in memory. */
#pragma once

#include <link.h>

#include "lib/base/common.h"

struct relocations {
    const Elf64_Rela *items;
    size_t count;
};

struct loaded_object {
    uint64_t base;
    const Elf64_Phdr *segments;
    size_t segment_count;
    Elf64_Sym *symbols;
    size_t symbol_count;
    const char *strings;
    struct relocations plt, data;
    const char *path; /* empty for the program itself */
    bool has_run;     /* other threads may be in its code, and may hold its functions' addresses */
};

void object_read(struct loaded_object *object, const struct dl_phdr_info *info);

const Elf64_Phdr *object_segment(const struct loaded_object *object, uint32_t type);
/* The loaded segment around `address`, or NULL. */
const Elf64_Phdr *object_segment_at(const struct loaded_object *object, uint64_t address);

static inline bool is_defined_function(const Elf64_Sym *symbol)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
}

/* Makes the bytes writable for the time of `change`. The loader must be done with the object. */
bool object_edit(const struct loaded_object *object, void *place, size_t size,
                 void (*change)(void *place, const void *context), const void *context);
/* Atomically, unless the word no longer holds `old`. */
bool object_replace(const struct loaded_object *object, uint64_t *word, uint64_t old, uint64_t new);
