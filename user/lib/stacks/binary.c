#include "lib/stacks/binary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

/* About 15 MB. */
#define CACHED_ADDRESS_LIMIT 20000

struct binary *binary_new(const char *path, int fd, const struct debug_files *debug_files)
{
    struct binary *binary = allocate(sizeof(*binary));

    binary->path = copy_text(path);
    binary->image = image_open(fd);
    binary->debug_files = debug_files;
    return binary;
}

static void free_code_info(void *code)
{
    rule_free(((struct code_info *)code)->rule);
    free(code);
}

void binary_free(struct binary *binary)
{
    if (!binary)
        return;
    table_clear(&binary->addresses, free_code_info);
    free(binary->symbols.all.items);
    free(binary->nameless.all.items);
    image_close(binary->image);
    image_close(binary->debug);
    free(binary->path);
    free(binary);
}

void binary_trim(struct binary *binary)
{
    if (table_count(&binary->addresses) > CACHED_ADDRESS_LIMIT)
        table_clear(&binary->addresses, free_code_info);
}

static void add_symbols(struct binary *binary, struct image *image)
{
    size_t count = 0;
    const struct elf_function *functions = image ? elf_file_functions(image->file, &count) : NULL;

    for (size_t i = 0; i < count; i++)
        symbols_add(&binary->symbols, functions[i].address, functions[i].address + functions[i].size,
                    functions[i].name);
}

static bool lacks_symbols(const struct binary *binary)
{
    return binary->image && !binary->debug && !image_has_section(binary->image, ".symtab");
}

void binary_find_debug_file(struct binary *binary, pid_t pid)
{
    if (lacks_symbols(binary))
        binary->debug = debug_files_open_in_container(binary->image, binary->path, pid);
}

static void load_symbols(struct binary *binary)
{
    if (lacks_symbols(binary))
        binary->debug = debug_files_open(binary->debug_files, binary->image, binary->path);
    add_symbols(binary, binary->image);
    add_symbols(binary, binary->debug);
}

/* The unwind tables know where a stripped function starts and ends. */
static const struct symbol *find_nameless(struct binary *binary, uint64_t address)
{
    struct elf_function function;

    if (!symbols_find(&binary->nameless, address) &&
        elf_file_function_at(binary->image->file, address, &function))
        symbols_add(&binary->nameless, function.address, function.address + function.size,
                    function.name ? function.name : "");
    return symbols_find(&binary->nameless, address);
}

static char *name_function(struct binary *binary, struct code_info *code)
{
    const struct symbol *symbol = symbols_find(&binary->symbols, code->address);

    if (!symbol && !(symbol = find_nameless(binary, code->address)))
        return NULL;
    code->function_start = symbol->start;
    code->function_end = symbol->end;
    if (symbol->name[0])
        return short_function_name(symbol->name);
    return format_text("%s+0x%" PRIx64, basename(binary->path), symbol->start);
}

static struct rule *find_rule(struct binary *binary, uint64_t address)
{
    const struct abi *abi = abi_of(elf_file_machine(binary->image->file));
    Dwarf_Frame *row = abi ? image_unwind_row(binary->image, address) : NULL;

    if (!row && abi && binary->debug && image_has_section(binary->debug, ".debug_frame"))
        row = image_unwind_row(binary->debug, address);

    struct rule *rule = row ? rule_new(row, abi) : NULL;
    free(row);
    return rule;
}

/* A library that was loaded from memory, as an injected agent is, has the path "/memfd:NAME". */
static const char *module_of(const struct binary *binary)
{
    static const char prefix[] = "/memfd:";

    return basename(binary->path + (text_starts_with(binary->path, prefix) ? strlen(prefix) : 0));
}

static struct code_info *describe(struct binary *binary, uint64_t offset)
{
    struct code_info *code = allocate(sizeof(*code));
    const char *module = module_of(binary);
    char *name = NULL;

    if (binary->image && elf_file_code_address(binary->image->file, offset, &code->address)) {
        name = name_function(binary, code);
        code->rule = find_rule(binary, code->address);
    }
    if (!name)
        name = format_text(module[0] == '[' ? "%s" : "[%s]", module);
    code->frame = stack_frame_of(STACK_FRAME_USER, name, module);
    free(name);
    return code;
}

static const struct code_info *binary_lookup(struct binary *binary, uint64_t offset)
{
    struct code_info *code = table_get(&binary->addresses, 0, offset);

    if (code)
        return code;
    if (!binary->touched)
        load_symbols(binary);
    binary->touched = true;
    code = describe(binary, offset);
    table_put(&binary->addresses, 0, offset, code);
    return code;
}

static void keep_part(struct address_space *space, const struct code_region *region, uint64_t from,
                      uint64_t to)
{
    from = MAX(from, region->start);
    to = MIN(to, region->end);
    if (from < to && region->binary)
        *array_append(&space->regions) =
            (struct code_region){from, to, region->offset + from - region->start, region->binary};
}

void address_space_map(struct address_space *space, const struct code_region *region)
{
    struct address_space next = {0};

    if (region->end <= region->start)
        return;
    array_for_each(old, &space->regions)
        keep_part(&next, old, 0, region->start);
    keep_part(&next, region, 0, UINT64_MAX);
    array_for_each(old, &space->regions)
        keep_part(&next, old, region->end, UINT64_MAX);
    address_space_clear(space);
    *space = next;
}

void address_space_copy(struct address_space *space, const struct address_space *from)
{
    address_space_clear(space);
    array_for_each(region, &from->regions)
        *array_append(&space->regions) = *region;
}

void address_space_clear(struct address_space *space)
{
    free(space->regions.items);
    *space = (struct address_space){0};
}

static int compare_with_region(const void *key, const void *item)
{
    const struct code_region *region = item;
    uint64_t address = *(const uint64_t *)key;

    return address < region->start ? -1 : address >= region->end;
}

const struct code_region *address_space_region(const struct address_space *space, uint64_t address)
{
    if (!space->regions.items)
        return NULL;
    return bsearch(&address, space->regions.items, space->regions.count, sizeof(struct code_region),
                   compare_with_region);
}

const struct code_info *address_space_lookup(const struct address_space *space, uint64_t address)
{
    const struct code_region *region = address_space_region(space, address);

    return region ? binary_lookup(region->binary, address - region->start + region->offset) : NULL;
}
