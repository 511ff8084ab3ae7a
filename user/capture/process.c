#include "capture/process.h"

#include <stdlib.h>
#include <string.h>

#include "capture/probes/bindings.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/elf/demangle.h"
#include "lib/stacks/symbols.h"

#define MAPPING_LIMIT 256

struct process *process_new(pid_t pid, bool chosen, uint64_t since)
{
    struct process *process = allocate(sizeof(*process));

    *process = (struct process){.pid = pid, .chosen = chosen, .since = since};
    for_each_source(source)
        process->lookup_states[source - sources] = allocate((*source)->lookup_state_size + 1);
    return process;
}

void process_free(struct process *process, struct backend *backend)
{
    if (process->entered && backend->leave)
        backend->leave(backend, process->pid);
    array_for_each(mapping, &process->mappings)
        mapping->file->users--;
    for_each_source(source)
        free(process->lookup_states[source - sources]);
    switches_free(process->switches);
    free(process->mappings.items);
    table_clear(&process->looked_up, NULL);
    free(process);
}

static void keep(struct process *process, struct probed_mapping mapping)
{
    *array_append(&process->mappings) = mapping;
    mapping.file->users++;
    process->roles |= mapping.file->library->roles;
    array_for_each(site, &mapping.file->library->sites)
        process->may_miss_returns |= !site->is_entry && mapping.file->attached_at > process->since;
    if (roles_are_essential(mapping.file->library->roles))
        process->attached_at = MAX(process->attached_at, mapping.file->attached_at);
}

void process_inherit(struct process *child, const struct process *parent)
{
    array_for_each(mapping, &parent->mappings)
        keep(child, *mapping);
    for (size_t i = 0; sources[i]; i++)
        memcpy(child->lookup_states[i], parent->lookup_states[i], sources[i]->lookup_state_size);
    child->said_missing = parent->said_missing;
}

static bool has_mapping(const struct process *process, const struct probed_mapping *new)
{
    array_for_each(old, &process->mappings) {
        if (old->start == new->start && old->end == new->end && old->file == new->file)
            return true;
    }
    return false;
}

/* After a dlclose, another library may come to the same addresses. */
static void forget_overlapping(struct process *process, const struct probed_mapping *new)
{
    size_t kept = 0;

    array_for_each(old, &process->mappings) {
        if ((old->start < new->end &&new->start < old->end) ||
            (old == process->mappings.items && process->mappings.count == MAPPING_LIMIT))
            old->file->users--;
        else
            process->mappings.items[kept++] = *old;
    }
    if (kept < process->mappings.count)
        table_remove_group(&process->looked_up, NOTE_ADDRESS_NAME, NULL);
    process->mappings.count = kept;
}

static void say_unreached(struct process *process, const struct probed_file *file)
{
    static const char cause[] =
        "The file is on overlayfs, which makes a new copy when a loaded file is changed, even by chmod.";
    bool *said = file->library ? &process->is_unreached : &process->misses_matches;

    if (!*said && file->library)
        say("the probes on %s do not reach process %d, so its tasks are missing or incomplete.\n  %s\n"
            "  Restart the program, or use the agent:  sudo bputraced --pid %d --backend agent --inject",
            PRINTABLE(file->name), process->pid, cause, process->pid);
    else if (!*said)
        say("the probes on %s do not reach process %d, so --probe sees no calls in that file.\n  %s\n"
            "  Restart the program.",
            PRINTABLE(file->name), process->pid, cause);
    *said = true;
}

/* NULL unless overlayfs may have copied `known` up since it was inspected. */
static struct probed_file *probe_copy(pid_t pid, struct files *files, struct probed_file *known,
                                      const struct mapping *mapping)
{
    struct probed_file *copy = NULL;
    struct target_file source;

    known->users++; /* or making room for the copy might free it */
    if (target_file_find_mapped(&source, pid, mapping) == 0 &&
        !files_have_same_ctime(&known->source, &source))
        copy = files_probe(files, &source, mapping->path, pid, FILE_COPIED_UP);
    else
        target_file_close(&source);
    known->users--;
    return copy;
}

/* Returns the file whose probes are in the process, if there is one; else `known`. */
static struct probed_file *follow_copy_up(struct process *process, struct files *files,
                                          struct probed_file *known, const struct mapping *mapping)
{
    struct probed_file *copy = probe_copy(process->pid, files, known, mapping);

    if (copy) {
        bindings_remove_matches(files, known, process->pid);
        bindings_add_matches(files, copy, process->pid);
        if (!bindings_miss_process(files, copy, process->pid, mapping))
            return copy;
        bindings_withdraw(files, copy);
    }
    say_unreached(process, known);
    return known;
}

static void send_name(struct stream *notes, pid_t pid, const struct mapping *mapping, const char *symbol,
                      uint64_t offset, uint64_t time)
{
    uint64_t address = mapping->start + offset - mapping->offset;

    if (address >= mapping->start && address < mapping->end) {
        char *name = short_function_name(symbol);

        stream_note(notes, name, .type = NOTE_ADDRESS_NAME, .time = time, .pid = pid, .value = {address});
        free(name);
    }
}

static void send_match_names(struct stream *notes, pid_t pid, const struct mapping *mapping,
                             const struct probed_file *file, uint64_t time)
{
    array_for_each(site, &file->matches.sites) {
        if (site->is_entry)
            send_name(notes, pid, mapping, site->function, site->offset, time);
    }
    for (size_t i = 0; file->matches.keys.count && i < file->matches.functions.count; i++)
        send_name(notes, pid, mapping, file->matches.functions.items[i].symbol,
                  file->matches.functions.items[i].start, time);
}

/* A short-lived process may be gone before we hear of its mappings, and its events still need names. */
static struct probed_file *find_mapped_file(struct files *files, pid_t pid, const struct mapping *mapping)
{
    struct target_file source;
    bool is_found = target_file_find_mapped(&source, pid, mapping) == 0;
    bool is_sure = is_found && source.status.st_ino == mapping->inode;
    struct probed_file *guess = is_sure ? NULL : bindings_guess_file(files, pid, mapping);

    if (is_found && !guess)
        return files_probe(files, &source, mapping->path, pid, FILE_LOADED);
    target_file_close(&source);
    return guess;
}

/* Without them a library would pass for one of no interest, so the process is looked at again later. */
static bool has_descriptors(struct process *process, struct files *files)
{
    bool has = missed_check_descriptors(&files->backend->missed, process->pid);

    process->needs_scan |= !has;
    return has;
}

uint64_t process_add_mapping(struct process *process, struct files *files, const struct mapping *mapping,
                             uint64_t time)
{
    struct probed_mapping new = {mapping->start, mapping->end, mapping->offset, NULL};

    if (!has_descriptors(process, files) || !(new.file = find_mapped_file(files, process->pid, mapping)))
        return 0;
    send_match_names(files->notes, process->pid, mapping, new.file, time);
    bindings_add_matches(files, new.file, process->pid);
    bindings_add_common(files, new.file, process->pid);
    if (has_mapping(process, &new))
        return 0;
    if (bindings_miss_process(files, new.file, process->pid, mapping))
        new.file = follow_copy_up(process, files, new.file, mapping);
    if (!new.file->library)
        return 0;
    if (new.file->withdrawn && files->backend->attach)
        missed_add(&files->backend->missed, process->pid, "one of its libraries could not be probed.");
    forget_overlapping(process, &new);
    keep(process, new);
    return new.file->attached_at;
}

struct scan {
    struct process *process;
    struct files *files;
    uint64_t latest;
    bool of_runtime;
};

static void scan_mapping(void *context, const struct mapping *mapping)
{
    struct scan *scan = context;

    if (has_runtime_file_name(mapping->path) != scan->of_runtime)
        return;

    uint64_t attached_at = process_add_mapping(scan->process, scan->files, mapping, monotonic_ns());
    scan->latest = MAX(scan->latest, attached_at);
}

uint64_t process_scan(struct process *process, struct files *files)
{
    struct scan scan = {process, files, 0, true};

    process->needs_scan = false;
    if (!has_descriptors(process, files))
        return 0;
    /* Tasks are lost until the runtime is probed, and the other files can take long to inspect. */
    proc_visit_code(process->pid, scan_mapping, &scan);
    scan.of_runtime = false;
    proc_visit_code(process->pid, scan_mapping, &scan);
    return scan.latest;
}

const char *process_function_at(const struct process *process, uint64_t address)
{
    array_for_each(mapping, &process->mappings) {
        if (address >= mapping->start && address < mapping->end)
            return sites_function_at(&mapping->file->library->sites,
                                     address - mapping->start + mapping->offset);
    }
    return NULL;
}

int32_t process_member_offset(const struct process *process, const struct probe_row *row)
{
    array_for_each(mapping, &process->mappings) {
        if ((mapping->file->library->roles & row->roles) && mapping->file->library->member_offset)
            return mapping->file->library->member_offset;
    }
    return 0;
}

void process_note_first_event(struct process *process, uint64_t time)
{
    process->first_event_at = time;
    if (process->chosen && time < process->attached_at)
        say("process %d used the runtime while its probes went live. Its tasks before then are not shown.",
            process->pid);
}

static void say_missing_symbols(struct library *library)
{
    array_for_each(row, &library->missing) {
        char *symbol = demangle((*row)->symbol);

        say("%s has no %s that we can probe: %s.", PRINTABLE(library->name), symbol, (*row)->lacking);
        free(symbol);
    }
    library->missing.count = 0;
}

void process_say_missing(struct process *process)
{
    static role_set roles_said;

    process->said_missing = true;
    array_for_each(mapping, &process->mappings)
        say_missing_symbols(mapping->file->library);
    for_each_library_row(row, &probe_table) {
        if (!(process->roles & row->needed_by) || ((process->roles | roles_said) & row->role))
            continue;
        roles_said |= row->role;
        if (row->file)
            say("process %d has no %s with %s: %s.", process->pid, row->file, row->marker, row->lacking);
        else
            say("the runtime of process %d has no %s: %s.", process->pid, row->title, row->lacking);
    }
}
