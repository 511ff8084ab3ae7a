#include "agent/exports.h"

#include <string.h>
#include <unistd.h>

#include "agent/outlet.h"
#include "lib/elf/symbol_name.h"
#include "sources/bpu/bpu.h"

ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);

/* Calling through a slot that is not bound yet would bind it, and so remove the hook. */
static const struct {
    const char *name;
    void *function;
} known_imports[] = {{"read", read}, {"__read_chk", __read_chk}, {"write", write}};

struct hook *fresh_hook_of(const struct fresh_hooks *fresh, uint64_t address)
{
    if (address < fresh->lowest || address > fresh->highest)
        return NULL;
    for (size_t i = 0; i < fresh->count; i++) {
        if (fresh->items[i]->original == address)
            return fresh->items[i];
    }
    return NULL;
}

static bool is_named(const struct object *object, const Elf64_Sym *symbol, const char *glob)
{
    const char *name = object->strings + symbol->st_name;

    return name[0] == glob[0] && symbol_matches(glob, name);
}

const struct source *const sources[] = {&(const struct source){.probes = &bpu_probes}, NULL};

static bool defines(void *file, const char *glob)
{
    const struct object *object = file;

    for (const Elf64_Sym *symbol = object->symbols; symbol < object->symbols + object->symbol_count;
         symbol++) {
        if (is_defined_function(symbol) && is_named(object, symbol, glob))
            return true;
    }
    return false;
}

static void anchor(const struct object *object, struct hook *hook, uint64_t *word, uint64_t old, uint64_t new)
{
    if (object_replace(object, word, old, new)) {
        hook->anchor = word;
        hook->anchor_value = new;
    }
}

static struct hook *add_fresh(struct fresh_hooks *fresh, uint64_t address, const struct probe_row *row)
{
    struct hook *hook = hook_new(address, row);

    if (hook) {
        fresh->lowest = fresh->count ? MIN(fresh->lowest, address) : address;
        fresh->highest = fresh->count ? MAX(fresh->highest, address) : address;
        fresh->items[fresh->count++] = hook;
    }
    return hook;
}

static void hook_exports(const struct object *object, const struct probe_row *row, struct fresh_hooks *fresh)
{
    for (Elf64_Sym *symbol = object->symbols; symbol < object->symbols + object->symbol_count; symbol++) {
        uint64_t address = object->base + symbol->st_value;

        if (!is_defined_function(symbol) || is_stub(address) || !is_named(object, symbol, row->symbol))
            continue;

        struct hook *hook = fresh_hook_of(fresh, address);
        if (hook || (hook = add_fresh(fresh, address, row)))
            anchor(object, hook, &symbol->st_value, symbol->st_value, hook_stub(hook) - object->base);
    }
}

static uint64_t imported_function(const struct object *object, const char *name, uint64_t in_slot)
{
    if (!object_segment_at(object, in_slot))
        return in_slot;
    for (size_t i = 0; i < COUNT_OF(known_imports); i++) {
        if (strcmp(known_imports[i].name, name) == 0)
            return (uintptr_t)known_imports[i].function;
    }
    return 0;
}

static void hook_imports(const struct object *object, struct relocations relocations,
                         const struct probe_row *row)
{
    for (const Elf64_Rela *item = relocations.items; item < relocations.items + relocations.count; item++) {
        const char *name = object->strings + object->symbols[ELF64_R_SYM(item->r_info)].st_name;
        uint64_t *slot = (uint64_t *)(object->base + item->r_offset);

        if (!is_same_import(name, row->symbol))
            continue;

        uint64_t in_slot = SHARED_LOAD(slot), function = imported_function(object, name, in_slot);
        struct hook *hook = function && !is_stub(function) ? hook_new(function, row) : NULL;
        if (hook)
            anchor(object, hook, slot, in_slot, hook_stub(hook));
    }
}

role_set hook_object(const struct object *object, struct fresh_hooks *fresh)
{
    role_set roles = roles_of_file("", defines, (void *)object);

    for_each_probe_row(row, &probe_table) {
        if (!(row->roles & roles))
            continue;
        if (row->place == BEFORE_CALLS_TO || row->place == AROUND_CALLS_TO) {
            hook_imports(object, object->plt, row);
            hook_imports(object, object->data, row);
        } else {
            hook_exports(object, row, fresh);
        }
    }
    return roles;
}
