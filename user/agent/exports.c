#include "agent/exports.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "agent/ring_writer.h"
#include "agent/rows.h"
#include "lib/elf/hook_note.h"
#include "lib/elf/symbol_name.h"

ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);

/* Calling through a slot that is not bound yet would bind it, and so remove the hook. */
static const struct {
    const char *name;
    void *function;
} known_imports[] = {{"read", read}, {"__read_chk", __read_chk}, {"write", write}, {"ioctl", ioctl}};

static const struct agent_row probe_row = {
    .spec = {EVENT_PROBE, AROUND_FUNCTION, .before.value = {{.kind = OPERAND_ADDRESS}}}};

struct hook *fresh_hook_of(const struct fresh_hooks *fresh, uint64_t address)
{
    if (address < fresh->lowest || address > fresh->highest)
        return NULL;
    for (size_t i = 0; i < fresh->count; i++) {
        if (fresh->items[i]->function == address)
            return fresh->items[i];
    }
    return NULL;
}

static bool is_named(const struct loaded_object *object, const Elf64_Sym *symbol, const char *glob)
{
    const char *name = object->strings + symbol->st_name;

    return name[0] == glob[0] && symbol_matches(glob, name);
}

/* Finds a function of bputraced.h. A file has one of each name. */
static bool find_noted(const struct loaded_object *object, const char *name, struct noted_function *noted)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        uint64_t start = object->base + segment->p_vaddr;
        struct note_cursor cursor = {(const char *)start, segment->p_filesz, start, 0};

        if (segment->p_type != PT_NOTE || !object_segment_at(object, start) ||
            !object_segment_at(object, start + cursor.size - 1))
            continue;
        while (hook_note_next(&cursor, noted)) {
            if (strcmp(noted->name, name) == 0 && object_segment_at(object, noted->pointer))
                return true;
        }
    }
    return false;
}

static bool defines(const struct loaded_object *object, const char *glob)
{
    for (const Elf64_Sym *symbol = object->symbols; symbol < object->symbols + object->symbol_count;
         symbol++) {
        if (is_defined_function(symbol) && is_named(object, symbol, glob))
            return true;
    }
    return find_noted(object, glob, &(struct noted_function){0});
}

static uint64_t roles_of(const struct loaded_object *object, const struct agent_table *table)
{
    const char *name = basename(*object->path ? object->path : (const char *)getauxval(AT_EXECFN));
    uint64_t found = 0, excluded = 0;

    for (size_t i = 0; i < table->role_count; i++) {
        const struct agent_role *role = &table->roles[i];

        if (*role->marker ? defines(object, role->marker)
                          : strncmp(name, role->file, strlen(role->file)) == 0)
            found |= 1ULL << i;
    }
    for (size_t i = 0; i < table->role_count; i++)
        excluded |= found & table->roles[i].excluded_by ? 1ULL << i : 0;
    return found & ~excluded;
}

static void anchor(const struct loaded_object *object, struct hook *hook, uint64_t *word, uint64_t old,
                   uint64_t new)
{
    hook->anchor = word;
    hook->anchor_value = object_replace(object, word, old, new) ? new : old;
}

static void want(struct hook *first, const struct agent_row *row, uint32_t wanted_by)
{
    struct hook *hook = hook_in_chain(first, row);

    if (hook) {
        hook->found_by |= wanted_by;
        __atomic_fetch_or(&hook->wanted_by, wanted_by, __ATOMIC_RELAXED);
    }
}

/* The first hook of the function. It may have come by another name. */
static struct hook *export_hook_of(uint64_t address)
{
    for_each_library_hook(hook) {
        if (hook->next && hook->is_first && !hook->is_import && hook->function == address)
            return hook;
    }
    return hook_at(address);
}

/* The return stubs' unwind tables remove a return address's signature only from above bit 47. */
static bool can_use_return_stubs(void)
{
#ifdef __aarch64__
    return !(getauxval(AT_HWCAP) & (1UL << 30) /* HWCAP_PACA */) || (uintptr_t)hook_stubs >> 42;
#else
    return true;
#endif
}

static void hook_export(const struct loaded_object *object, Elf64_Sym *symbol, const struct agent_row *row,
                        uint32_t wanted_by, struct fresh_hooks *fresh)
{
    const char *name = object->strings + symbol->st_name;
    uint64_t address = object->base + symbol->st_value;
    struct hook *hook = export_hook_of(address);

    if (has_any_signature(row) && !can_use_return_stubs()) {
        ring_writer_report(PROBLEM_SIGNED_RETURNS);
        return;
    }
    if (!hook && (hook = hook_new(address, row))) {
        hook->is_first = true;
        /*
         * Any C function's address may be compared, so we change its copies only if we can change them all.
         * Those of C++ methods are in vtables.
         */
        if (has_any_signature(row) && strncmp(name, "_ZN", 3) != 0)
            hook->redirect =
                object->has_run || !*object->path ? REDIRECT_PLT_ONLY : REDIRECT_SYMBOLIC_POINTERS;
        fresh->lowest = fresh->count ? MIN(fresh->lowest, address) : address;
        fresh->highest = fresh->count ? MAX(fresh->highest, address) : address;
        fresh->items[fresh->count++] = hook;
    }
    if (hook && address != hook_stub(hook))
        anchor(object, hook, &symbol->st_value, symbol->st_value, hook_stub(hook) - object->base);
    if (hook)
        want(hook, row, wanted_by);
}

static uint64_t imported_function(const struct loaded_object *object, const char *name, uint64_t in_slot)
{
    if (!object_segment_at(object, in_slot))
        return in_slot;
    for (size_t i = 0; i < COUNT_OF(known_imports); i++) {
        uint64_t function = (uintptr_t)known_imports[i].function;

        /* If a program takes a function's address, that can be its own PLT entry, which uses this slot. */
        if (strcmp(known_imports[i].name, name) == 0 && !object_segment_at(object, function))
            return function;
    }
    return 0;
}

static void hook_imports(const struct loaded_object *object, struct relocations relocations,
                         const struct agent_row *row, uint32_t wanted_by)
{
    for (const Elf64_Rela *item = relocations.items; item < relocations.items + relocations.count; item++) {
        const char *name = object->strings + object->symbols[ELF64_R_SYM(item->r_info)].st_name;
        uint64_t *slot = (uint64_t *)(object->base + item->r_offset);

        if (!ELF64_R_SYM(item->r_info) || !is_same_import(name, row->symbol))
            continue;

        uint64_t in_slot = SHARED_LOAD(slot), function = imported_function(object, name, in_slot);
        struct hook *hook = hook_at(in_slot);
        if (!hook || !hook->is_import) {
            if (!function || !(hook = hook_new(function, row)))
                continue;
            hook->is_import = true;
            anchor(object, hook, slot, in_slot, hook_stub(hook));
        }
        want(hook, row, wanted_by);
    }
}

/* The program calls such a function only through its pointer. */
static void hook_noted(const struct loaded_object *object, const struct agent_row *row, uint32_t wanted_by)
{
    struct noted_function noted;

    if (!find_noted(object, row->symbol, &noted))
        return;

    uint64_t *pointer = (uint64_t *)noted.pointer, target = SHARED_LOAD(pointer);
    struct hook *hook = hook_at(target);
    if (target == noted.address && (hook = hook_new(target, row)))
        anchor(object, hook, pointer, target, hook_stub(hook));
    if (hook)
        want(hook, row, wanted_by);
}

static void hook_row(const struct loaded_object *object, const struct agent_row *row, uint32_t wanted_by,
                     struct fresh_hooks *fresh)
{
    if (row->spec.place == BEFORE_CALLS_TO || row->spec.place == AROUND_CALLS_TO) {
        hook_imports(object, object->plt, row, wanted_by);
        hook_imports(object, object->data, row, wanted_by);
        return;
    }
    for (Elf64_Sym *symbol = object->symbols; symbol < object->symbols + object->symbol_count; symbol++) {
        if (is_defined_function(symbol) && is_named(object, symbol, row->symbol))
            hook_export(object, symbol, row, wanted_by, fresh);
    }
    hook_noted(object, row, wanted_by);
}

static enum object_kind hook_table(const struct loaded_object *object, size_t index,
                                   struct fresh_hooks *fresh)
{
    const struct agent_table *table = rows_table(index);
    uint64_t roles = roles_of(object, table);
    size_t before = fresh->count;
    enum object_kind kind = 0;
    bool is_essential = false;

    for (const struct agent_row *row = table->rows; row < table->rows + table->row_count; row++) {
        if (row->roles & roles)
            hook_row(object, row, WANTED_BY_TABLE(index), fresh);
    }
    for (size_t i = 0; i < table->role_count; i++) {
        const struct agent_role *role = &table->roles[i];

        if (!(roles >> i & 1) || (!*role->marker && !*role->file))
            continue;
        kind |= OBJECT_PROBED | (role->is_runtime ? OBJECT_RUNTIME : 0) |
                (role->is_common ? 0 : OBJECT_WORTH_TRACING);
        is_essential |= role->is_essential;
    }
    /* Other libraries' code is left alone. Operators, for example, are called through their vtables. */
    if (is_essential && fresh->count > before)
        redirect_branches(object, fresh);
    return kind;
}

static void hook_probed_functions(const struct loaded_object *object, struct fresh_hooks *fresh)
{
    for (Elf64_Sym *symbol = object->symbols; symbol < object->symbols + object->symbol_count; symbol++) {
        if (!is_defined_function(symbol))
            continue;

        const struct hook *hook = hook_at(object->base + symbol->st_value);
        uint64_t value = hook ? hook->function - object->base : symbol->st_value;
        uint32_t wanted_by = rows_wanting_function(function_key(object->strings + symbol->st_name, value));
        if (wanted_by)
            hook_export(object, symbol, &probe_row, wanted_by, fresh);
    }
}

enum object_kind hook_object(const struct loaded_object *object, struct fresh_hooks *fresh)
{
    enum object_kind kind = 0;

    for (size_t i = 0; rows_table(i); i++)
        kind |= hook_table(object, i, fresh);
    if (rows_have_functions())
        hook_probed_functions(object, fresh);
    return kind;
}
