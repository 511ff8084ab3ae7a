/* Which functions of --probe the agent can hook. It hooks a function by its dynamic symbol. */
#include "capture/probes/patterns.h"

#include <stdlib.h>
#include <string.h>

#include "agent_rows.h"
#include "lib/base/log.h"
#include "lib/base/names.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/elf/symbol_name.h"
#include "lib/stacks/symbols.h"

#define NAMES_SHOWN 5
#define CODE_CHUNK 65536

enum limit {
    NOT_EXPORTED,
    UNSAFE,
    CALLED_DIRECTLY,
    NO_LIMIT
};

static const char *const explanations[] = {
    [NOT_EXPORTED] =
        "not in the dynamic symbol table: static, hidden, or in a program that was linked without "
        "-rdynamic.\n  Probe an exported caller, or use a kernel with uprobes",
    [UNSAFE] =
        "not safe to hook: such a function returns twice, looks at its caller, allocates for the agent, "
        "or has its own rules for registers",
    [CALLED_DIRECTLY] =
        "called directly there, not through the dynamic linker. Calls from other files are shown",
};

static bool is_unsafe(const struct elf_function *function)
{
    static const char *const globs[] = {
        "setjmp",       "sigsetjmp", "vfork",     "clone",  "getcontext", "swapcontext",
        "dlopen",       "dlmopen",   "dlsym",     "dlvsym", "dl_*",       "libc_*",
        "tls_get_addr", "Unwind_*",  "backtrace", "mcount", "fentry__",   "gmon_start__",
        "malloc",       "calloc",    "realloc",   "free",   "memalign",   "errno_location"};

    for (size_t i = 0; i < COUNT_OF(globs); i++) {
        if (symbol_matches(globs[i], function->name + strspn(function->name, "_")))
            return true;
    }
    return function->has_variant_abi;
}

/* Where a call or jump at `code` leads, or 0. On x86-64, other bytes may look like one, though rarely. */
static uint64_t branch_target(int machine, const uint8_t *code, uint64_t address)
{
    int32_t word;

    memcpy(&word, code + (machine == EM_X86_64), sizeof(word));
    if (machine == EM_X86_64)
        return code[0] == 0xe8 || code[0] == 0xe9 ? address + 5 + word : 0;
    return address % 4 == 0 && (word & 0x7c000000) == 0x14000000
               ? address + ((int32_t)((uint32_t)word << 6) >> 4)
               : 0;
}

struct candidate {
    const struct elf_function *exported;
    enum limit limit;
};

static void find_direct_calls(struct elf_file *file, const struct table *by_address)
{
    uint8_t *code = allocate(CODE_CHUNK + sizeof(uint64_t));
    int machine = elf_file_machine(file);
    uint64_t start = 0, size = 0;

    elf_file_section(file, ".text", &start, &size);
    for (uint64_t at = start, got; at - start < size; at += CODE_CHUNK) {
        if (!(got = elf_file_read_code(file, at, code, CODE_CHUNK + sizeof(uint32_t))))
            break;
        for (size_t i = 0; i < MIN(got, CODE_CHUNK); i++) {
            uint64_t target = branch_target(machine, code + i, at + i);
            struct candidate *candidate = target - start < size ? table_get(by_address, 0, target) : NULL;

            /* A jump to its own start is a loop. */
            if (candidate && candidate->limit == NO_LIMIT && at + i - target >= candidate->exported->size)
                candidate->limit = CALLED_DIRECTLY;
        }
    }
    free(code);
}

static void say_limit(const struct function_list *functions, const struct table *by_address, enum limit limit,
                      const char *pattern, const char *path)
{
    char *names = copy_text("");
    size_t count = 0;

    array_for_each(entry, &functions->chosen) {
        const struct candidate *candidate = table_get(by_address, 0, entry->function.address);

        if (candidate->limit == limit && count++ < NAMES_SHOWN) {
            char *name = short_function_name(entry->function.name);
            char *longer = format_text("%s%s%s", names, count > 1 ? ", " : "", PRINTABLE(name));

            free(name);
            free(names);
            names = longer;
        }
    }

    char *more = count > NAMES_SHOWN ? format_text(" and %zu more", count - NAMES_SHOWN) : copy_text("");
    if (count)
        say("--probe %s: the agent cannot see %s%s%s in %s.\n  %s %s.", PRINTABLE(pattern),
            limit == CALLED_DIRECTLY ? "the calls of " : "", names, more, PRINTABLE(basename(path)),
            count > 1 ? "They are" : "It is", explanations[limit]);
    free(more);
    free(names);
}

size_t match_exported(const struct function_list *functions, const char *pattern, const char *path,
                      struct matches *matches)
{
    struct elf_file *file = functions->image->file;
    size_t count, before = matches->functions.count;
    const struct elf_function *all = elf_file_functions(file, &count);
    struct table by_address = {0};

    array_for_each(entry, &functions->chosen) {
        if (!table_get(&by_address, 0, entry->function.address))
            table_put(&by_address, 0, entry->function.address, allocate(sizeof(struct candidate)));
    }
    for (const struct elf_function *function = all; function < all + count; function++) {
        struct candidate *candidate = table_get(&by_address, 0, function->address);

        if (candidate && function->is_exported && candidate->limit != UNSAFE)
            *candidate = (struct candidate){function, is_unsafe(function) ? UNSAFE : NO_LIMIT};
    }
    /* A function with several names is hooked by each, since a caller may use any. */
    for (const struct elf_function *function = all; function < all + count; function++) {
        const struct candidate *candidate = table_get(&by_address, 0, function->address);

        if (candidate && candidate->limit == NO_LIMIT && function->is_exported)
            *array_append(&matches->keys) = function_key(function->name, function->address);
    }
    array_for_each(entry, &functions->chosen) {
        const struct candidate *candidate = table_get(&by_address, 0, entry->function.address);
        struct matched_function named = {.symbol = name_from(entry->function.name)};

        if (candidate->limit == NO_LIMIT && elf_file_code_offset(file, entry->function.address, &named.start))
            *array_append(&matches->functions) = named;
    }
    if (matches->functions.count > before)
        find_direct_calls(file, &by_address);
    for (enum limit limit = 0; limit < NO_LIMIT; limit++)
        say_limit(functions, &by_address, limit, pattern, path);
    table_clear(&by_address, free);
    return matches->functions.count - before;
}
