#include "capture/probes/library.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/probes/requests.h"
#include "lib/base/names.h"
#include "lib/elf/symbol_name.h"

static bool defines(void *file, const char *glob)
{
    size_t count;
    const struct elf_function *functions = elf_file_functions(file, &count);

    for (size_t i = 0; i < count; i++) {
        if (symbol_matches(glob, functions[i].name))
            return true;
    }
    return false;
}

static role_set roles_by_requests(const struct disasm *disasm)
{
    role_set roles = 0;

    for_each_probe_row(row, &probe_table) {
        if (row->request && row->place == AROUND_CALLS_TO &&
            requests_are_made(disasm, row->symbol, row->request))
            roles |= row->roles;
    }
    return roles;
}

static void plan_library(struct library *library, const struct disasm *disasm,
                         const struct plan_options *options)
{
    for_each_probe_row(row, &probe_table) {
        if (!(row->roles & library->roles))
            continue;
        if (row->getter)
            library->member_offset = plan_member_offset(disasm, row);
        if (!plan_row(disasm, row, options, &library->sites) && row->lacking)
            *array_append(&library->missing) = row;
    }
}

struct library *library_inspect(int fd, const char *path, int for_machine, const struct plan_options *options)
{
    struct library *library = allocate(sizeof(*library));
    struct elf_file *file = fstat(fd, &library->status) == 0 ? elf_file_open(fd) : NULL;
    struct disasm disasm;

    library->fd = fd;
    if (file && disasm_init(&disasm, file) && (!for_machine || for_machine == elf_file_machine(file))) {
        library->roles = roles_of_file(path, defines, file) | roles_by_requests(&disasm);
        plan_library(library, &disasm, options);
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
