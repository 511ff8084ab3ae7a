#include "capture/probes/bindings.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

/* For each process. */
#define CALLBACK_LIMIT 32

#ifdef __aarch64__
static const uint8_t breakpoint[] = {0xa0, 0x00, 0x20, 0xd4};
#else
static const uint8_t breakpoint[] = {0xcc};
#endif

static const site_array *sites_of(const struct binding *binding)
{
    return binding->kind == BINDING_LIBRARY   ? &binding->file->library->sites
           : binding->kind == BINDING_MATCHES ? &binding->file->matches.sites
                                              : &binding->callback;
}

static bool attach(struct files *files, struct binding *binding)
{
    const struct probed_file *file = binding->file;

    binding->thread = binding->pid ? proc_live_thread(binding->pid) : 0;
    binding->attachment = files->backend->attach(files->backend, file->source.handle, sites_of(binding),
                                                 binding->pid, file->name);
    return binding->attachment;
}

static void detach(struct files *files, struct binding *binding)
{
    if (binding->attachment)
        files->backend->detach(files->backend, binding->attachment);
    binding->attachment = NULL;
}

static struct binding *add(struct files *files, struct binding binding)
{
    struct binding *added = array_append(&files->bindings);

    *added = binding;
    binding.file->users += binding.pid != 0;
    return added;
}

void bindings_add_library(struct files *files, struct probed_file *file)
{
    if (!files->backend->attach || library_is_common(file->library))
        return;
    file->attach_failed = !attach(files, add(files, (struct binding){BINDING_LIBRARY, .file = file}));
    file->attached_at = monotonic_ns();
    file->withdrawn = file->attach_failed;
    files->has_failed |= file->attach_failed;
    say_debug("%zu probes on %s", file->library->sites.count, PRINTABLE(file->name));
}

void bindings_add_common(struct files *files, struct probed_file *file, pid_t pid)
{
    if (!files->backend->attach || !file->library || !library_is_common(file->library) ||
        !file->library->sites.count || file->withdrawn)
        return;
    array_for_each(binding, &files->bindings) {
        if (binding->kind == BINDING_LIBRARY && binding->pid == pid && binding->file == file)
            return;
    }
    attach(files, add(files, (struct binding){BINDING_LIBRARY, file, .pid = pid}));
}

static bool binds_matches(const struct binding *binding, const struct probed_file *file, pid_t pid)
{
    return binding->kind == BINDING_MATCHES && binding->pid == pid &&
           files_are_alike(&binding->file->source, &file->source);
}

void bindings_add_matches(struct files *files, struct probed_file *file, pid_t pid)
{
    if (!file->matches.functions.count || file->withdrawn)
        return;
    /* Each time, since the process may have a new agent, or we a new connection to it. */
    if (files->backend->hook_functions)
        files->patterns.attach_failed |= !files->backend->hook_functions(
            files->backend, pid, file->matches.keys.items, file->matches.keys.count);
    array_for_each(binding, &files->bindings) {
        if (binds_matches(binding, file, pid))
            return;
    }

    struct binding *binding = add(files, (struct binding){BINDING_MATCHES, file, .pid = pid});
    if (files->backend->attach && file->matches.sites.count)
        files->patterns.attach_failed |= !attach(files, binding);
}

struct callback_request {
    struct files *files;
    pid_t pid;
    const struct probe_row *row;
    uint64_t address;
};

/* The address comes from the target, so it is trusted only if a function starts there. */
static site_array plan_callback(const struct callback_request *request, const struct probed_file *file,
                                uint64_t offset)
{
    int fd = target_file_read(&file->source, file->name, LIBRARY_COPY_LIMIT);
    struct elf_file *elf = fd < 0 ? NULL : elf_file_open(fd);
    struct elf_function function;
    site_array sites = {0};
    struct disasm disasm;
    uint64_t address;

    if (elf && disasm_init(&disasm, elf) && elf_file_code_address(elf, offset, &address) &&
        elf_file_function_at(elf, address, &function) && function.address == address)
        plan_function(&disasm, request->row, &function, &request->files->plan, &sites);
    elf_file_close(elf);
    if (fd >= 0)
        close(fd);
    return sites;
}

static void add_callback_if_inside(void *context, const struct mapping *mapping)
{
    const struct callback_request *request = context;
    struct binding binding = {BINDING_CALLBACK, .pid = request->pid};
    struct target_file source;

    if (request->address < mapping->start || request->address >= mapping->end ||
        target_file_find_mapped(&source, request->pid, mapping) != 0)
        return;
    binding.file = files_probe(request->files, &source, mapping->path, request->pid, FILE_CALLBACK);
    binding.callback =
        plan_callback(request, binding.file, request->address - mapping->start + mapping->offset);
    if (!binding.callback.count || !attach(request->files, add(request->files, binding)))
        say_debug("a callback of process %d cannot be probed", request->pid);
}

void bindings_add_callback(struct files *files, pid_t pid, const struct probe_row *row, uint64_t address)
{
    size_t count = 0;

    array_for_each(binding, &files->bindings)
        count += binding->kind == BINDING_CALLBACK && binding->pid == pid;
    if (files->backend->attach && count < CALLBACK_LIMIT)
        proc_visit_code(pid, add_callback_if_inside, &(struct callback_request){files, pid, row, address});
}

struct probed_file *bindings_guess_file(const struct files *files, pid_t pid, const struct mapping *mapping)
{
    array_for_each(binding, &files->bindings) {
        if (binding->kind == BINDING_MATCHES && binding->pid == pid &&
            target_file_may_be(&binding->file->source, mapping))
            return binding->file;
    }
    return NULL;
}

/* Clears `*wanted` when it is found. */
static void compare_mapping(void *context, const struct mapping *mapping)
{
    const struct mapping **wanted = context;

    if (*wanted && mapping->start == (*wanted)->start && mapping->inode == (*wanted)->inode)
        *wanted = NULL;
}

static bool is_still_mapped(pid_t pid, const struct mapping *mapping)
{
    proc_visit_code(pid, compare_mapping, &mapping);
    return !mapping;
}

static bool lacks_breakpoint(const site_array *sites, pid_t pid, const struct mapping *mapping)
{
    uint8_t code[sizeof(breakpoint)];

    array_for_each(site, sites) {
        uint64_t skip = site->offset - mapping->offset;

        if (skip < mapping->end - mapping->start)
            return proc_read_memory(pid, code, sizeof(code), mapping->start + skip) == sizeof(code) &&
                   memcmp(code, breakpoint, sizeof(code)) != 0 && is_still_mapped(pid, mapping);
    }
    return false;
}

bool bindings_miss_process(const struct files *files, const struct probed_file *file, pid_t pid,
                           const struct mapping *mapping)
{
    if (file->source.file_system != FILE_SYSTEM_OVERLAY)
        return false;
    array_for_each(binding, &files->bindings) {
        bool applies = binding->pid ? binds_matches(binding, file, pid) : binding->file == file;

        if (applies && binding->attachment && lacks_breakpoint(sites_of(binding), pid, mapping))
            return true;
    }
    return false;
}

uint64_t bindings_follow_thread(struct files *files, pid_t pid)
{
    ARRAY(struct binding *) moving = {0};

    array_for_each(binding, &files->bindings) {
        pid_t thread = binding->pid == pid && binding->attachment ? proc_live_thread(pid) : 0;

        if (thread && thread != binding->thread)
            detach(files, *array_append(&moving) = binding);
    }
    if (!moving.count)
        return 0;
    /* The old probes may still fire until they are closed. */
    files->backend->close_detached(files->backend);

    uint64_t unprobed_at = monotonic_ns();
    array_for_each(binding, &moving)
        attach(files, *binding);
    free(moving.items);
    return unprobed_at;
}

void bindings_withdraw(struct files *files, struct probed_file *file)
{
    array_for_each(binding, &files->bindings) {
        if (binding->file == file)
            detach(files, binding);
    }
    file->withdrawn = true;
}

/* The last one takes its place, so callers go from last to first. */
static void remove_at(struct files *files, size_t index)
{
    struct binding *binding = &files->bindings.items[index];

    detach(files, binding);
    binding->file->users -= binding->pid != 0;
    free(binding->callback.items);
    *binding = files->bindings.items[--files->bindings.count];
}

void bindings_remove_matches(struct files *files, const struct probed_file *file, pid_t pid)
{
    for (size_t i = files->bindings.count; i-- > 0;) {
        if (binds_matches(&files->bindings.items[i], file, pid))
            remove_at(files, i);
    }
}

void bindings_remove_process(struct files *files, pid_t pid, bool is_exec)
{
    for (size_t i = files->bindings.count; i-- > 0;) {
        const struct binding *binding = &files->bindings.items[i];

        if (binding->pid == pid && !(is_exec && binding->kind != BINDING_CALLBACK))
            remove_at(files, i);
    }
}

void bindings_remove_file(struct files *files, const struct probed_file *file)
{
    for (size_t i = files->bindings.count; i-- > 0;) {
        if (files->bindings.items[i].file == file)
            remove_at(files, i);
    }
}
