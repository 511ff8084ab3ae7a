#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "app/commands/command.h"
#include "lib/base/log.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/perf/selection.h"
#include "lib/stacks/function_list.h"
#include "lib/system/target_file.h"

static const char usage[] = "Usage: bputraced list (-p PID | FILE) [PATTERN | LIB:PATTERN]\n"
                            "Lists the functions of a process or a file, in the form that --probe takes.\n"
                            "In a pattern, * is a wildcard. A C++ name matches with or without parameters.\n"
                            "\n"
                            "Examples:\n"
                            "  bputraced list -p 9067 '*postprocess*'\n"
                            "  bputraced list -p 9067 'libopencv_imgproc:cv::resize*'";

static const struct option_spec options[] = {
    {'p', "pid", "PID", &one_pid_value, 0, "list this process's program and libraries"},
    {0},
};

struct lister {
    struct function_pattern pattern;
    pid_t pid;
    struct table seen; /* files, by device and inode */
    size_t files, unread, functions;
};

static bool list_file(struct lister *lister, int fd, const char *path)
{
    struct function_list functions;
    bool readable = function_list_open(&functions, fd, path, lister->pid);

    function_list_choose(&functions, lister->pattern.function);
    array_for_each(entry, &functions.chosen) {
        if (entry == functions.chosen.items || strcmp(entry->name, entry[-1].name) != 0)
            printf("%s:%s\n", PRINTABLE(basename(path)), PRINTABLE(entry->name));
    }
    lister->files += readable;
    lister->functions += functions.chosen.count;
    function_list_close(&functions);
    return readable;
}

static void list_mapping(void *context, const struct mapping *mapping)
{
    struct lister *lister = context;

    if (!pattern_matches_file(&lister->pattern, mapping->path) ||
        table_put(&lister->seen, mapping->device, mapping->inode, lister))
        return;

    int fd = proc_open_mapped(lister->pid, mapping);
    lister->unread += fd < 0;
    if (fd < 0 && fd != -EFBIG)
        say("cannot open %s: %s.%s", PRINTABLE(mapping->path), strerror(-fd),
            geteuid() ? " Run it with sudo." : "");
    list_file(lister, fd, mapping->path);
}

static bool list_process(struct lister *lister)
{
    if (!selection_resolve(&(struct selection){SELECT_PROCESSES, {&lister->pid, 1, 1}, NULL}))
        return false;

    int error = proc_visit_code(lister->pid, list_mapping, lister);
    table_clear(&lister->seen, NULL);
    if (error && error != -ETIMEDOUT)
        say("cannot read the mappings of process %d: %s.\n  Run it with sudo.", lister->pid,
            strerror(-error));
    else if (!error && !lister->files && !lister->unread)
        say("process %d has loaded no file%s%s.\n  To see them:  cat /proc/%d/maps", lister->pid,
            lister->pattern.library ? " like " : "",
            PRINTABLE(lister->pattern.library ? lister->pattern.library : ""), lister->pid);
    return lister->files > 0;
}

static bool list_path(struct lister *lister, const char *path)
{
    int fd = target_file_open(0, path);

    if (fd == -ETIMEDOUT || fd == -EFBIG)
        return false;
    if (fd < 0)
        say("cannot read %s: %s.\n  Name a program or library, or a process with -p.", PRINTABLE(path),
            fd == -ENOENT && access(path, F_OK) == 0 ? "it is not a regular file" : strerror(-fd));
    else if (!list_file(lister, fd, path))
        say("%s is not a 64-bit ELF program or library.\n  For a script, list its running process with -p.",
            PRINTABLE(path));
    return lister->files > 0;
}

static int list(pid_t pid, const char *path, const char *pattern)
{
    struct lister lister = {.pattern = pattern_parse(pattern ? pattern : "*"), .pid = pid};

    if ((pid ? list_process(&lister) : list_path(&lister, path)) && !lister.functions)
        say("no function matches %s.\n  Try *PART* for a part of a name. Inlined functions and those of a "
            "stripped file have no symbol.",
            PRINTABLE(lister.pattern.function));
    free(lister.pattern.library);
    return lister.functions ? EXIT_DONE : EXIT_FAILED;
}

int list_command(int argc, char **argv)
{
    pid_t pid = 0;
    int status =
        options_parse(&(struct syntax){"list", usage, .groups = {{"Options", options, &pid}}}, argc, argv);

    if (status != GO_ON)
        return status;
    if (!pid && optind == argc)
        return usage_error("list", "name a file, or a process with -p.");

    const char *path = pid ? NULL : argv[optind++];
    if (argc - optind > 1)
        return usage_error("list",
                           "it takes one process or file, and one pattern. Put the pattern in quotes.");
    return list(pid, path, argv[optind]);
}
