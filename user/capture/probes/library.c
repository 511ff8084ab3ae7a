#include "capture/probes/library.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/names.h"

static bool defines(struct elf_file *file, const char *glob)
{
    size_t count;
    const struct elf_function *functions = elf_file_functions(file, &count);

    for (size_t i = 0; i < count; i++) {
        if (symbol_matches(glob, functions[i].name))
            return true;
    }
    return false;
}

static unsigned find_roles(struct elf_file *file)
{
    unsigned roles = 0;

    for (size_t i = 0; i < role_row_count; i++)
        roles |= defines(file, role_rows[i].marker) ? role_rows[i].role : 0;
    return settle_roles(roles);
}

static void plan_library(struct library *library, const struct code *code, const struct plan_options *options)
{
    for (const struct probe_row *row = probe_rows; row < probe_rows + probe_row_count; row++) {
        if ((row->roles & library->roles) && !plan_row(code, row, options, &library->sites) && row->lacking)
            *array_append(&library->missing) = row;
    }
}

struct library *library_inspect(int fd, const char *path, int for_machine, const struct plan_options *options)
{
    struct library *library = allocate(sizeof(*library));
    struct elf_file *file = fstat(fd, &library->status) == 0 ? elf_file_open(fd) : NULL;
    struct code code;

    library->fd = fd;
    if (file && code_init(&code, file) && (!for_machine || for_machine == elf_file_machine(file))) {
        library->roles = find_roles(file);
        library->task_offset = library->roles & ROLE_UCP ? plan_task_offset(&code) : 0;
        plan_library(library, &code, options);
    }
    elf_file_close(file);
    if (!library->roles) {
        library_free(library);
        return NULL;
    }
    library->name = name_from(basename(path));
    return library;
}

void library_free(struct library *library)
{
    close(library->fd);
    free(library->sites.items);
    free(library->missing.items);
    free(library);
}

const char *sites_function_at(const site_array *sites, uint64_t offset)
{
    array_for_each(site, sites) {
        if ((site->offset == offset || site->start == offset) && site->is_entry)
            return site->function;
    }
    return NULL;
}
