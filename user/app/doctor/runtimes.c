/* Which generation each runtime is, and where its probes would go. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "app/doctor/doctor.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/elf/demangle.h"

#define LINE_WIDTH 70
#define TELL_US "send us the file that this makes:  sudo bputraced doctor --bundle doctor.tar.gz"

/* Without namespaces and parameters. Free the result. */
static char *short_name(const char *symbol)
{
    static const char vendor[] = "hobot::ucp::";
    char *name = demangle(symbol);

    name[strcspn(name, "(") + (strstr(name, "operator()") ? 2 : 0)] = '\0';
    if (text_starts_with(name, vendor))
        memmove(name, name + strlen(vendor), strlen(name) - strlen(vendor) + 1);
    return name;
}

/* A row's sites lie together. */
static size_t count_functions(const site_array *sites, const struct site *first)
{
    size_t count = 0;

    for (const struct site *site = first; site < sites->items + sites->count && site->row == first->row;
         site++)
        count += site->is_entry;
    return count;
}

static char *describe_row(const site_array *sites, const struct site *first)
{
    size_t count = count_functions(sites, first);

    if (first->row->noun)
        return format_text("%zu %s%s", count, first->row->noun, count == 1 ? "" : "s");
    if (first->row->place == BEFORE_CALLS_TO || first->row->place == AROUND_CALLS_TO)
        return format_text("%zu call%s of %s", count, count == 1 ? "" : "s", first->row->symbol);
    return short_name(first->function);
}

static void list_rows(struct checklist *list, const site_array *sites)
{
    char line[2 * LINE_WIDTH] = "";

    array_for_each(site, sites) {
        if (site > sites->items && site->row == site[-1].row)
            continue;

        char *text = describe_row(sites, site);
        size_t length = strlen(line);
        if (length > 0 && length + strlen(text) > LINE_WIDTH) {
            checklist_more(list, "%s,", line);
            length = 0;
        }
        snprintf(line + length, sizeof(line) - length, "%s%s", length ? ", " : "", text);
        free(text);
    }
    checklist_more(list, "%s", line);
}

static void list_sites(struct checklist *list, const site_array *sites)
{
    array_for_each(site, sites)
        checklist_more(list, "0x%06" PRIx64 " %-6s %-9s %s", site->offset,
                       site->on_return  ? "return"
                       : site->is_entry ? "entry"
                                        : "exit",
                       site->simulated ? "simulated" : "stepped", PRINTABLE(site->function));
}

static void describe_file(struct checklist *list, const struct runtime_file *file, bool every_probe)
{
    const site_array *sites = &file->library->sites;
    size_t stepped = 0;

    array_for_each(site, sites)
        stepped += !site->simulated && !site->on_return;
    checklist_row(list, MARK_OK, "library", "%s", PRINTABLE(file->path));
    checklist_more(list, "build id %s; %s, CRC-32 %08x", file->build_id[0] ? file->build_id : "none",
                   format_size(file->library->status.st_size).text, file->crc);
    checklist_more(list, "%zu probe points, %zu single-stepped:", sites->count, stepped);
    (every_probe ? list_sites : list_rows)(list, sites);
    array_for_each(row, &file->library->missing) {
        char *name = short_name((*row)->symbol), *state = format_text("no place found for %s", name);

        checklist_problem(list, &(struct problem){"probe point", state, (*row)->lacking, TELL_US});
        free(state);
        free(name);
    }
}

static void check_roles(struct checklist *list, role_set roles)
{
    for_each_library_row(row, &probe_table) {
        if (!(row->needed_by & roles) || (row->role & roles))
            continue;

        char *state = format_text("no %s", row->file ?: row->title);
        checklist_problem(
            list, &(struct problem){"library", state, row->lacking,
                                    row->file ? "it may lie elsewhere: ask again, with -p, while a model runs"
                                              : TELL_US});
        free(state);
    }
}

static void describe_runtime(struct checklist *list, const struct runtime *runtime, bool every_probe)
{
    const char *generation = roles_runtime(runtime->roles) ?: "no libdnn";
    char name[COMM_SIZE] = "";

    if (runtime->pid)
        proc_name(runtime->pid, name);
    if (runtime->pid && !(runtime->roles & runtime_roles())) {
        checklist_print(list, "\nLibraries of process %d (%s), which has no BPU runtime\n", runtime->pid,
                        PRINTABLE(name));
    } else if (runtime->pid) {
        checklist_print(list, "\nRuntime of process %d (%s): %s\n", runtime->pid, PRINTABLE(name),
                        generation);
    } else {
        checklist_print(list, "\nRuntime on disk: %s\n", generation);
    }
    array_for_each(file, &runtime->files)
        describe_file(list, file, every_probe);
    check_roles(list, runtime->roles);
}

void examine_runtimes(struct checklist *list, const runtime_array *runtimes, bool every_probe)
{
    bool has_any = false;

    array_for_each(runtime, runtimes) {
        describe_runtime(list, runtime, every_probe);
        has_any |= runtime->pid || (runtime->roles & runtime_roles());
    }
    if (has_any)
        return;
    checklist_section(list, "Runtime");
    checklist_problem(list, &(struct problem){"runtime", "found no libdnn of DNN 1.x or UCP",
                                              "there is nothing to trace yet",
                                              "start the program and ask again, or name the folder of its\n"
                                              "libraries:  bputraced doctor FOLDER"});
}
