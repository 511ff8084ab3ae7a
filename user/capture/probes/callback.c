#include "capture/probes/callback.h"

#include <stdlib.h>
#include <unistd.h>

#include "lib/base/log.h"

#define ATTACHMENT_LIMIT 32

struct request {
    struct process *process;
    struct files *files;
    const struct probe_row *row;
    uint64_t address;
};

/* The address is the target's word, so it must be a function's start, and the probe binds to it alone. */
static void plan_callback(struct elf_file *file, uint64_t offset, const struct request *request,
                          site_array *sites)
{
    struct elf_function function;
    struct code code;
    uint64_t address;

    if (code_init(&code, file) && elf_file_code_address(file, offset, &address) &&
        elf_file_function_at(file, address, &function) && function.address == address)
        plan_function(&code, request->row, &function, &request->files->plan, sites);
}

static void probe_if_inside(void *context, const struct mapping *mapping)
{
    const struct request *request = context;
    struct backend *backend = request->files->backend;
    pid_t pid = request->process->pid;
    bool inside = request->address >= mapping->start && request->address < mapping->end;
    struct target_file source = {.handle = -1};
    int fd = inside && target_file_find_mapped(&source, pid, mapping) == 0
                 ? target_file_read(&source, mapping->path, LIBRARY_COPY_LIMIT)
                 : -1;
    site_array sites = {0};

    if (fd < 0) {
        target_file_close(&source);
        return;
    }

    struct elf_file *file = elf_file_open(fd);
    if (file)
        plan_callback(file, request->address - mapping->start + mapping->offset, request, &sites);

    void *attachment =
        sites.count > 0 ? backend->attach(backend, source.handle, &sites, pid, mapping->path) : NULL;
    if (attachment)
        *array_append(&request->process->attachments) = attachment;
    else
        say_debug("a callback of process %d cannot be probed", pid);
    free(sites.items);
    elf_file_close(file);
    close(fd);
    target_file_close(&source);
}

void callback_probe(struct process *process, struct files *files, const struct probe_row *row,
                    uint64_t address)
{
    if (files->backend->attach && process->attachments.count < ATTACHMENT_LIMIT)
        proc_visit_code(process->pid, probe_if_inside, &(struct request){process, files, row, address});
}
