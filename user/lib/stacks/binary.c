#include "lib/stacks/binary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* About 15 MB. */
#define PLACE_LIMIT 20000

struct binary *binary_new(const char *path, int fd, const struct debug_files *debug_files)
{
    struct binary *binary = allocate(sizeof(*binary));

    binary->path = copy_text(path);
    binary->image = image_open(fd);
    binary->debug_files = debug_files;
    return binary;
}

static void free_place(void *place)
{
    rule_free(((struct code_info *)place)->rule);
    free(place);
}

void binary_free(struct binary *binary)
{
    if (!binary)
        return;
    table_clear(&binary->places, free_place);
    free(binary->symbols.all.items);
    free(binary->nameless.all.items);
    image_close(binary->image);
    image_close(binary->debug);
    free(binary->path);
    free(binary);
}

void binary_trim(struct binary *binary)
{
    if (table_count(&binary->places) > PLACE_LIMIT)
        table_clear(&binary->places, free_place);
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

static char *name_place(struct binary *binary, struct code_info *place)
{
    const struct symbol *symbol = symbols_find(&binary->symbols, place->address);

    if (!symbol && !(symbol = find_nameless(binary, place->address)))
        return NULL;
    place->function_start = symbol->start;
    place->function_end = symbol->end;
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

static struct code_info *describe(struct binary *binary, uint64_t offset)
{
    struct code_info *place = allocate(sizeof(*place));
    const char *module = basename(binary->path);
    char *name = NULL;

    if (binary->image && elf_file_code_address(binary->image->file, offset, &place->address)) {
        name = name_place(binary, place);
        place->rule = find_rule(binary, place->address);
    }
    if (!name)
        name = format_text(module[0] == '[' ? "%s" : "[%s]", module);
    place->frame = stack_frame_of(STACK_FRAME_USER, name, module);
    free(name);
    return place;
}

const struct code_info *binary_lookup(struct binary *binary, uint64_t offset)
{
    struct code_info *place = table_get(&binary->places, 0, offset);

    if (place)
        return place;
    if (!binary->touched)
        load_symbols(binary);
    binary->touched = true;
    place = describe(binary, offset);
    table_put(&binary->places, 0, offset, place);
    return place;
}
