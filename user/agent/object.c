#include "agent/object.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "agent/ring_writer.h"
#include "agent/system.h"

const Elf64_Phdr *object_segment(const struct loaded_object *object, uint32_t type)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        if (object->segments[i].p_type == type)
            return &object->segments[i];
    }
    return NULL;
}

const Elf64_Phdr *object_segment_at(const struct loaded_object *object, uint64_t address)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];

        if (segment->p_type == PT_LOAD && address - object->base - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

static uint64_t dynamic_value(const struct loaded_object *object, int64_t tag)
{
    const Elf64_Phdr *segment = object_segment(object, PT_DYNAMIC);

    if (!segment)
        return 0;
    for (const Elf64_Dyn *entry = (void *)(object->base + segment->p_vaddr); entry->d_tag; entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    }
    return 0;
}

/* The loader adds the base to these, except where the section is read-only, as in the vDSO. */
static void *dynamic_address(const struct loaded_object *object, int64_t tag)
{
    uint64_t value = dynamic_value(object, tag);

    return value && object_segment_at(object, value) ? (void *)value : NULL;
}

/* No header gives the number. The last symbol ends the chain that starts last. */
static size_t count_by_gnu_hash(const uint32_t *table)
{
    uint32_t bucket_count = table[0], first_hashed = table[1], last = 0;
    const uint32_t *buckets = table + 4 + table[2] * 2, *chains = buckets + bucket_count;

    for (uint32_t i = 0; i < bucket_count; i++)
        last = MAX(last, buckets[i]);
    if (last < first_hashed)
        return first_hashed;
    while (!(chains[last - first_hashed] & 1))
        last++;
    return last + 1;
}

static struct relocations read_relocations(const struct loaded_object *object, int64_t tag, int64_t size_tag)
{
    const Elf64_Rela *items = dynamic_address(object, tag);

    return (struct relocations){items, items ? dynamic_value(object, size_tag) / sizeof(*items) : 0};
}

void object_read(struct loaded_object *object, const struct dl_phdr_info *info)
{
    *object = (struct loaded_object){info->dlpi_addr, info->dlpi_phdr, .segment_count = info->dlpi_phnum};
    object->path = info->dlpi_name;
    object->symbols = dynamic_address(object, DT_SYMTAB);
    object->strings = dynamic_address(object, DT_STRTAB);
    if (!object->symbols || !object->strings)
        return;

    const uint32_t *hash = dynamic_address(object, DT_HASH), *gnu_hash = dynamic_address(object, DT_GNU_HASH);
    object->symbol_count = hash ? hash[1] : gnu_hash ? count_by_gnu_hash(gnu_hash) : 0;
    object->plt = read_relocations(object, DT_JMPREL, DT_PLTRELSZ);
    object->data = read_relocations(object, DT_RELA, DT_RELASZ);
}

static int protection_of(const struct loaded_object *object, const Elf64_Phdr *segment, uint64_t page,
                         uint64_t mask)
{
    const Elf64_Phdr *relro = object_segment(object, PT_GNU_RELRO);
    uint64_t start = relro ? object->base + relro->p_vaddr : 0;

    /* The loader rounds both ends down. */
    if (relro && page >= (start & mask) && page < ((start + relro->p_memsz) & mask))
        return PROT_READ;
    return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

bool object_edit(const struct loaded_object *object, void *place, size_t size,
                 void (*change)(void *place, const void *context), const void *context)
{
    const Elf64_Phdr *segment = object_segment_at(object, (uintptr_t)place);
    uint64_t mask = -getauxval(AT_PAGESZ), page = (uintptr_t)place & mask;
    uint64_t length = (uintptr_t)place + size - page;

    if (!segment)
        return false;

    /* Asked for even if it should be so: the program may have protected its own data. */
    int protection = protection_of(object, segment, page, mask);
    if (QUIET_SYSCALL(mprotect, page, length, protection | PROT_WRITE) != 0) {
        ring_writer_report(PROBLEM_READ_ONLY);
        return false;
    }
    change(place, context);
    if (!(protection & PROT_WRITE))
        QUIET_SYSCALL(mprotect, page, length, protection);
    return true;
}

static void exchange(void *word, const void *context)
{
    const uint64_t *old_and_new = context;
    uint64_t old = old_and_new[0];

    SHARED_REPLACE((uint64_t *)word, &old, old_and_new[1]);
}

bool object_replace(const struct loaded_object *object, uint64_t *word, uint64_t old, uint64_t new)
{
    return object_edit(object, word, sizeof(*word), exchange, (uint64_t[]){old, new});
}
