#include "capture/probes/python_paths.h"

#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/system/child.h"
#include "lib/system/proc.h"

#define SCRIPT_SIZE_LIMIT (256 << 10)
#define STRING_LIMIT 64
#define PACKAGE_LIMIT 2048

struct path_search {
    python_path_visitor *visit;
    void *context;
};

static bool is_interpreter(const char *word)
{
    const char *slash = strrchr(word, '/'), *name = slash ? slash + 1 : word;

    return text_starts_with(name, "python") && !name[6 + strspn(name + 6, "0123456789.")];
}

bool is_python_command(char *const *command)
{
    while (*command && !is_interpreter(*command) && !text_ends_with(*command, ".py"))
        command++;
    return *command;
}

/* A package keeps its libraries at its top, or one folder down. */
static void visit_packages(const struct path_search *search, const char *prefix, const char *folder)
{
    char *pattern = format_text("%s%s/{,*/,*/lib/,*/libs/}", prefix, folder);
    glob_t found = {0};

    glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < MIN(found.gl_pathc, PACKAGE_LIMIT); i++)
        search->visit(search->context, found.gl_pathv[i], true);
    globfree(&found);
    free(pattern);
}

/* A virtual environment's interpreter is a link, which must not be followed. */
static void visit_interpreter(const struct path_search *search, const char *word)
{
    char *program = find_program(word);

    if (program)
        visit_packages(search, dirname(program), "/../{,local/}lib/python3*/{site,dist}-packages");
    free(program);
}

static void visit_settings(const struct path_search *search)
{
    const char *list = getenv("PYTHONPATH"), *home = getenv("HOME");
    char *copy = copy_text(list ? list : ""), *rest = copy;

    for (char *entry; (entry = strsep(&rest, ":"));) {
        if (entry[0])
            visit_packages(search, entry, "");
    }
    free(copy);
    if (home)
        visit_packages(search, home, "/.local/lib/python3*/site-packages");
}

/* Only libraries are opened, since reading another file, such as one in /sys, could do harm. */
static void visit_string(const struct path_search *search, const char *folder, const char *string)
{
    char *beside = format_text("%s/%s", folder, string);
    bool is_folder = !text_ends_with(string, ".so") && !strstr(string, ".so.");

    search->visit(search->context, string, is_folder);
    if (string[0] != '/')
        search->visit(search->context, beside, is_folder);
    free(beside);
}

static void visit_script(const struct path_search *search, const char *path)
{
    char *text = allocate(SCRIPT_SIZE_LIMIT + 1), *rest = text, *copy = copy_text(path);
    const char *folder = dirname(copy);
    int fd = open_regular(path);
    size_t count = 0;

    if (fd >= 0 && read(fd, text, SCRIPT_SIZE_LIMIT) > 0) {
        for (char *string; count < STRING_LIMIT && (string = strsep(&rest, "'\""));) {
            if (strchr(string, '/') && !strchr(string, '\n')) {
                visit_string(search, folder, string);
                count++;
            }
        }
        visit_packages(search, folder, "");
    }
    if (fd >= 0)
        close(fd);
    free(copy);
    free(text);
}

void python_paths_visit(char *const *command, python_path_visitor *visit, void *context)
{
    struct path_search search = {visit, context};

    if (!is_python_command(command))
        return;
    visit_settings(&search);
    for (bool has_script = false; *command && !has_script; command++) {
        has_script = text_ends_with(*command, ".py");
        if (has_script)
            visit_script(&search, *command);
        else if (is_interpreter(*command))
            visit_interpreter(&search, *command);
    }
}
