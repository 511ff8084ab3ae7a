#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "app/commands/command.h"
#include "app/doctor/doctor.h"
#include "capture/agent/find.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

static const char usage[] = "Usage: bputraced doctor [OPTION...] [LIBRARY | FOLDER]...\n"
                            "Checks this board, its kernel and the vendor's runtime. For each problem, it\n"
                            "says what you lose and how to fix it. For the most complete check, run it with\n"
                            "sudo while a model runs.";

struct doctor_request {
    pid_t pid;
    char **paths;
    const char *bundle;
    bool every_probe, inject;
};

#define FIELD(type, member) &(type), offsetof(struct doctor_request, member)

static const struct option_spec option_table[] = {
    {'p', "pid", "PID", FIELD(one_pid_value, pid),
     "check only this process (default: every process that has loaded a runtime)"},
    {0, "probes", NULL, FIELD(switch_value, every_probe), "list each instruction that would get a probe"},
    {0, "bundle", "OUT", FIELD(text_value, bundle),
     "also trace for 2 seconds, compare our times with the driver's, and pack the results for a bug report. "
     "OUT ends in .tar or .tar.gz; - is standard output"},
    {0, "inject", NULL, FIELD(switch_value, inject),
     "with --bundle, on a kernel without uprobes: allow loading the agent into running processes"},
    {0},
};

static bool find_runtimes(const struct doctor_request *request, runtime_array *runtimes)
{
    if (request->pid || request->paths[0])
        return (!request->pid || inventory_add_process(runtimes, request->pid)) &&
               inventory_add_paths(runtimes, request->paths);
    inventory_add_running(runtimes);
    inventory_add_installed(runtimes);
    return true;
}

static void give_verdict(struct checklist *list, enum backend_kind backend)
{
    checklist_section(list, "Verdict");
    if (backend == BACKEND_AUTO)
        checklist_print(list, "  Without root, tracing works with the agent back end. Uprobes need root.\n"
                              "  To start a program:     bputraced -- CMD\n"
                              "  For one that runs now:  sudo bputraced --pid PID\n"
                              "  To check uprobes:       sudo bputraced doctor\n");
    else if (backend != BACKEND_AGENT)
        checklist_print(list, "  Tracing works, with the %s back end:  sudo bputraced --pid PID\n",
                        backend_names[backend]);
    else
        checklist_print(list, "  Tracing works, with the agent back end.\n"
                              "  To start a program:     bputraced -- CMD\n"
                              "  For one that runs now:  sudo bputraced --pid PID --inject\n");
}

/* A process with only a camera's libraries may be a daemon, so we inject into one only if it was named. */
static bool should_capture(const struct doctor_request *request, const struct runtime *runtime,
                           bool has_uprobes)
{
    if (!runtime->pid || roles_runtime(runtime->roles))
        return runtime->pid;
    return (runtime->roles & ~runtime_roles()) && (request->pid || has_uprobes || agent_is_in(runtime->pid));
}

static bool pack(const struct doctor_request *request, struct output *output, struct checklist *list,
                 const runtime_array *runtimes, bool has_uprobes)
{
    struct capture_options options = {.inject = request->inject};

    array_for_each(runtime, runtimes) {
        if (should_capture(request, runtime, has_uprobes))
            *array_append(&options.pids) = runtime->pid;
    }
    bundle_write(output, list, &options);
    free(options.pids.items);
    if (output_close(output) != 0)
        return false;
    if (list->screen == stdout)
        printf("\nBundle: %s. It names this host and your programs, threads and models; it holds no tensors "
               "or pixels.\n",
               PRINTABLE(request->bundle));
    return true;
}

static bool examine(const struct doctor_request *request, const runtime_array *runtimes)
{
    struct output *output = request->bundle ? output_open(request->bundle) : NULL;
    struct checklist list;

    if (request->bundle && !output)
        return false;
    checklist_open(&list, output && strcmp(request->bundle, "-") == 0 ? stderr : stdout);
    checklist_print(&list, "bputraced " VERSION " doctor\n");

    enum backend_kind backend = examine_kernel(&list, examine_board(&list));
    examine_rights(&list);
    examine_runtimes(&list, runtimes, request->every_probe);
    give_verdict(&list, backend);

    bool done = !output ||
                pack(request, output, &list, runtimes, backend != BACKEND_AUTO && backend != BACKEND_AGENT);
    checklist_close(&list);
    return done;
}

int doctor_command(int argc, char **argv)
{
    struct doctor_request request = {0};
    runtime_array runtimes = {0};
    int status = options_parse(
        &(struct syntax){"doctor", usage, .groups = {{"Options", option_table, &request}}}, argc, argv);

    if (status != GO_ON)
        return status;
    if (request.inject && !request.bundle)
        return usage_error("doctor", "--inject is only for --bundle.");
    request.paths = argv + optind;

    bool done = find_runtimes(&request, &runtimes) && examine(&request, &runtimes);
    inventory_free(&runtimes);
    return done ? EXIT_DONE : EXIT_FAILED;
}
