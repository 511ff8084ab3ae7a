#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "app/commands/command.h"
#include "app/doctor/doctor.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

static const char help[] =
    "Usage: bputraced doctor [OPTION...] [LIBRARY | FOLDER]...\n"
    "\n"
    "Tells what this board, its kernel and the vendor's runtime offer; for each lack,\n"
    "what is lost and the fix. Run it with sudo while a model runs, to see the most.\n"
    "\n"
    "  -p, --pid PID     look at this process, not at every one that has a runtime\n"
    "      --probes      list each instruction that would get a probe\n"
    "      --bundle OUT  also capture two seconds, compare them with the driver's times,\n"
    "                    and pack it all for a bug report (.tar, .tar.gz, or - )\n"
    "      --inject      for --bundle, on a kernel without uprobes: load the agent\n";

struct request {
    int64_t pid;
    char **paths;
    const char *bundle;
    bool every_probe, inject;
};

static bool find_runtimes(const struct request *request, runtime_array *runtimes)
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

static bool pack(const struct request *request, struct output *output, struct checklist *list,
                 const runtime_array *runtimes)
{
    struct capture_options options = {.inject = request->inject};

    array_for_each(runtime, runtimes) {
        if (runtime->pid && roles_runtime(runtime->roles))
            *array_append(&options.pids) = runtime->pid;
    }
    bundle_write(output, list, &options);
    free(options.pids.items);
    if (output_close(output) != 0)
        return false;
    if (list->screen == stdout)
        printf(
            "\nBundle: %s. It names this host and your programs, threads and models; it holds no tensors.\n",
            PRINTABLE(request->bundle));
    return true;
}

static bool examine(const struct request *request, const runtime_array *runtimes)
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

    bool done = !output || pack(request, output, &list, runtimes);
    checklist_close(&list);
    return done;
}

static int serve(const struct request *request)
{
    runtime_array runtimes = {0};

    if (request->inject && !request->bundle)
        return usage_error("doctor", "--inject is only for --bundle.");

    bool done = find_runtimes(request, &runtimes) && examine(request, &runtimes);
    inventory_free(&runtimes);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"pid", required_argument, NULL, 'p'}, {"bundle", required_argument, NULL, 'b'},
        {"probes", no_argument, NULL, 'P'},    {"inject", no_argument, NULL, 'i'},
        {"help", no_argument, NULL, 'h'},      {0}};
    struct request request = {0};

    for (int option; (option = getopt_long(argc, argv, ":p:h", options, NULL)) != -1;) {
        switch (option) {
        case 'p':
            if (request.pid || !parse_integer(optarg, 1, INT32_MAX, &request.pid))
                return usage_error("doctor", "-p takes one process id, not \"%s\".", optarg);
            break;
        case 'b':
            request.bundle = optarg;
            break;
        case 'P':
            request.every_probe = true;
            break;
        case 'i':
            request.inject = true;
            break;
        case 'h':
            fputs(help, stdout);
            return EXIT_DONE;
        default:
            return option_error("doctor", option, argv);
        }
    }
    request.paths = argv + optind;
    return serve(&request);
}

COMMAND("doctor", "tell what this board offers, what it lacks and the fix", run);
