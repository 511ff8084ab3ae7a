#include "capture/probes/user_probes.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/units.h"
#include "lib/stacks/symbols.h"

struct binding {
    const struct wished_file *file;
    void *attachment; /* NULL if it failed */
};

struct probed_process {
    pid_t pid;
    pid_t thread; /* the kernel binds a probe to one thread's memory, and drops it when that exits */
    ARRAY(struct binding) bindings;
};

static struct probed_process *add_process(struct user_probes *probes, pid_t pid)
{
    struct probed_process *process = allocate(sizeof(*process));

    *process = (struct probed_process){.pid = pid, .thread = proc_live_thread(pid)};
    table_put(&probes->processes, 0, pid, process);
    return process;
}

bool user_probes_init(struct user_probes *probes, const struct capture_options *options,
                      struct backend *backend, struct stream *notes, pid_t command)
{
    *probes = (struct user_probes){.backend = backend, .notes = notes, .command = command};
    if (options->probes.count && !backend->attach) {
        say("--probe needs uprobes, which the %s back end does not use.\n"
            "  To see where the time goes without them:  sudo bputraced flame -p PID\n"
            "  To enable them:                           bputraced doctor",
            backend->name);
        return false;
    }
    array_for_each(text, &options->probes)
        wishes_add(&probes->wishes, *text);
    /* It is still a copy of us, so its mappings are not worth a look. */
    if (command)
        add_process(probes, command);
    return true;
}

static void unbind(struct user_probes *probes, struct binding *binding)
{
    if (binding->attachment)
        probes->backend->detach(probes->backend, binding->attachment);
    binding->attachment = NULL;
}

static bool free_process(void *probes, uint64_t group, uint64_t pid, void *value)
{
    struct probed_process *process = value;

    (void)group, (void)pid;
    array_for_each(binding, &process->bindings)
        unbind(probes, binding);
    free(process->bindings.items);
    free(process);
    return true;
}

void user_probes_forget(struct user_probes *probes, pid_t pid)
{
    struct probed_process *process = table_remove(&probes->processes, 0, pid);

    if (process)
        free_process(probes, 0, pid, process);
}

void user_probes_clear(struct user_probes *probes)
{
    table_sweep(&probes->processes, free_process, probes);
    wishes_clear(&probes->wishes);
}

static void bind_to(struct user_probes *probes, const struct probed_process *process, struct binding *binding)
{
    const struct wished_file *file = binding->file;

    binding->attachment =
        probes->backend->attach(probes->backend, file->source.handle, &file->sites, process->pid, file->name);
    probes->has_failed |= !binding->attachment;
}

static void bind_once(struct user_probes *probes, struct probed_process *process,
                      const struct wished_file *file)
{
    array_for_each(binding, &process->bindings) {
        if (binding->file == file)
            return;
    }

    struct binding *binding = array_append(&process->bindings);
    binding->file = file;
    bind_to(probes, process, binding);
}

static void send_names(struct user_probes *probes, pid_t pid, const struct mapping *mapping,
                       const site_array *sites, uint64_t time)
{
    array_for_each(site, sites) {
        uint64_t address = mapping->start + site->offset - mapping->offset;

        if (site->is_entry && address >= mapping->start && address < mapping->end) {
            char *name = short_function_name(site->function);

            stream_note(probes->notes, name, .type = NOTE_ADDRESS_NAME, .time = time, .pid = pid,
                        .value = {address});
            free(name);
        }
    }
}

/*
 * A short-lived process may be gone before we hear of its mappings, and its events still need names. Only
 * then must the mapping's numbers do, since `mapped` was not found.
 */
static const struct wished_file *bound_file_of(const struct probed_process *process,
                                               const struct mapping *mapping,
                                               const struct target_file *mapped)
{
    array_for_each(binding, &process->bindings) {
        const struct target_file *source = &binding->file->source;

        if (target_file_may_be(source, mapping) &&
            (mapped->handle < 0 || mapped->status.st_ino != mapping->inode ||
             mapped->status.st_dev == source->status.st_dev))
            return binding->file;
    }
    return NULL;
}

static void take_mapping(struct user_probes *probes, struct probed_process *process,
                         const struct mapping *mapping, uint64_t time)
{
    struct target_file mapped;

    target_file_find_mapped(&mapped, process->pid, mapping);

    const struct wished_file *file = bound_file_of(process, mapping, &mapped);
    if (!file && wishes_concern(&probes->wishes, mapping->path, false))
        file = wishes_plan(&probes->wishes, &mapped, mapping->path, process->pid);
    else
        target_file_close(&mapped);
    if (file) {
        send_names(probes, process->pid, mapping, &file->sites, time);
        bind_once(probes, process, file);
    }
}

struct scan {
    struct user_probes *probes;
    struct probed_process *process;
};

static void scan_mapping(void *context, const struct mapping *mapping)
{
    const struct scan *scan = context;

    take_mapping(scan->probes, scan->process, mapping, monotonic_ns());
}

static struct probed_process *process_for(struct user_probes *probes, pid_t pid, bool rescan)
{
    struct probed_process *process = table_get(&probes->processes, 0, pid);

    if (!process) {
        process = add_process(probes, pid);
        rescan = true;
    }
    if (rescan)
        proc_visit_code(pid, scan_mapping, &(struct scan){probes, process});
    return process;
}

static void probe_ahead(struct user_probes *probes, pid_t pid, const char *path)
{
    char *real = realpath(path, NULL);
    const char *name = real && wishes_concern(&probes->wishes, real, false) ? real : path;
    struct target_file source;
    const struct wished_file *file =
        wishes_concern(&probes->wishes, name, false) && target_file_find(&source, 0, name) == 0
            ? wishes_plan(&probes->wishes, &source, name, 0)
            : NULL;

    if (file && pid)
        bind_once(probes, process_for(probes, pid, false), file);
    free(real);
}

void user_probes_foresee(struct user_probes *probes, const char *path)
{
    if (probes->command && probes->wishes.all.count)
        probe_ahead(probes, probes->command, path);
}

bool user_probes_check(struct user_probes *probes, const struct capture_options *options)
{
    array_for_each(wish, &probes->wishes.all) {
        const char *library = wish->pattern.library;

        if (!library || !strchr(library, '/'))
            continue;
        probe_ahead(probes, probes->command, library);
        array_for_each(pid, &options->pids)
            probe_ahead(probes, *pid, library);
    }
    return wishes_check(&probes->wishes, options->pids.count && !options->all && !options->name) &&
           !probes->has_failed;
}

void user_probes_take_mapping(struct user_probes *probes, pid_t pid, const struct mapping *mapping,
                              uint64_t time)
{
    if (probes->wishes.all.count)
        take_mapping(probes, process_for(probes, pid, false), mapping, time);
}

void user_probes_tend(struct user_probes *probes, pid_t pid, bool rescan)
{
    if (probes->wishes.all.count)
        process_for(probes, pid, rescan);
}

void user_probes_rebind(struct user_probes *probes, pid_t pid)
{
    struct probed_process *process = table_get(&probes->processes, 0, pid);
    pid_t thread = process ? proc_live_thread(pid) : 0;

    if (!thread || thread == process->thread)
        return;
    process->thread = thread;
    array_for_each(binding, &process->bindings) {
        unbind(probes, binding);
        bind_to(probes, process, binding);
    }
}
