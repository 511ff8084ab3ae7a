#include "capture/inject/layout.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "capture/inject/machine.h"
#include "lib/base/text.h"
#include "lib/elf/file.h"
#include "lib/system/proc.h"

#define CODE_ALIGNMENT 16

struct search {
    pid_t pid;
    bool (*wants)(const struct search *search, const struct mapping *mapping);
    uint64_t (*look)(const struct search *search, const struct mapping *mapping, struct elf_file *file);
    const char *name;
    uint64_t address, found;
};

static void visit(void *context, const struct mapping *mapping)
{
    struct search *search = context;
    int fd = !search->found && search->wants(search, mapping) ? proc_open_mapped(search->pid, mapping) : -1;

    if (fd < 0)
        return;

    struct elf_file *file = elf_file_open(fd);
    if (file && elf_file_machine(file) == machine_number)
        search->found = search->look(search, mapping, file);
    elf_file_close(file);
    close(fd);
}

static uint64_t run(struct search search)
{
    proc_visit_code(search.pid, visit, &search);
    return search.found;
}

/* As libc.so.6, or libc-2.31.so. */
static bool is_library(const struct mapping *mapping, const char *stem)
{
    const char *name = basename(mapping->path);

    return text_starts_with(name, stem) && (name[strlen(stem)] == '.' || name[strlen(stem)] == '-');
}

static bool is_glibc(const struct search *search, const struct mapping *mapping)
{
    (void)search;
    return is_library(mapping, "libc") || is_library(mapping, "libdl");
}

static bool is_any(const struct search *search, const struct mapping *mapping)
{
    (void)search, (void)mapping;
    return true;
}

static bool is_around(const struct search *search, const struct mapping *mapping)
{
    return search->address >= mapping->start && search->address < mapping->end;
}

static uint64_t locate(const struct search *search, const struct mapping *mapping, struct elf_file *file)
{
    const struct elf_function *function = elf_file_find(file, search->name);
    uint64_t offset;

    if (!function || !elf_file_code_offset(file, function->address, &offset) ||
        offset - mapping->offset >= mapping->end - mapping->start)
        return 0;
    return mapping->start + offset - mapping->offset;
}

static uint64_t find_function(pid_t pid, const char *name)
{
    return run((struct search){pid, is_glibc, locate, .name = name});
}

bool layout_find_loader(pid_t pid, struct stub_arguments *arguments)
{
    /* Global, so that libraries loaded later find the agent's __gmon_start__. */
    arguments->mode = RTLD_NOW | RTLD_GLOBAL;
    arguments->errno_location = find_function(pid, "__errno_location");
    arguments->dlerror = find_function(pid, "dlerror");
    /* Before 2.34 dlopen is in libdl, which the program may not have. */
    arguments->dlopen = find_function(pid, arguments->dlerror ? "dlopen" : "__libc_dlopen_mode");
    return arguments->errno_location && arguments->dlopen;
}

static uint64_t find_padding(const struct search *search, const struct mapping *mapping,
                             struct elf_file *file)
{
    uint64_t size = roundup(loader_stub_size(), CODE_ALIGNMENT),
             end = mapping->offset + mapping->end - mapping->start;
    uint64_t ignored;

    (void)search;
    if (!elf_file_code_address(file, end - getpagesize(), &ignored) ||
        elf_file_code_address(file, end - size, &ignored))
        return 0;
    return mapping->end - size;
}

uint64_t layout_find_room(pid_t pid)
{
    /* The C library first, since it is never unloaded. */
    return run((struct search){pid, is_glibc, .look = find_padding})
               ?: run((struct search){pid, is_any, .look = find_padding});
}

static uint64_t is_loader(const struct search *search, const struct mapping *mapping, struct elf_file *file)
{
    (void)search, (void)file;
    return is_library(mapping, "ld");
}

static uint64_t is_own_code(const struct search *search, const struct mapping *mapping, struct elf_file *file)
{
    return !is_glibc(search, mapping) && !is_library(mapping, "ld") && !is_library(mapping, "libpthread") &&
           !is_library(mapping, "libgcc_s") && !elf_file_find(file, "malloc");
}

bool layout_is_in_loader(pid_t pid, uint64_t address)
{
    return run((struct search){pid, is_around, is_loader, .address = address});
}

bool layout_is_in_own_code(pid_t pid, uint64_t address)
{
    return run((struct search){pid, is_around, is_own_code, .address = address});
}
