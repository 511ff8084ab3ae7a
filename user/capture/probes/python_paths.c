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
#define SHEBANG_SIZE 256
#define WORD_LIMIT 16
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

/* The interpreter that a program's "#!" line names, to be freed; NULL if that is not Python. */
static char *shebang_interpreter(const char *word)
{
    char *program = find_program(word), line[SHEBANG_SIZE] = "", *rest = line + 2, *found = NULL;
    int fd = program ? open_regular(program) : -1;

    if (fd >= 0 && read(fd, line, sizeof(line) - 1) > 0 && text_starts_with(line, "#!")) {
        line[strcspn(line, "\r\n")] = '\0';
        while ((found = strsep(&rest, " \t")) && !is_interpreter(found))
            continue;
    }
    if (fd >= 0)
        close(fd);
    free(program);
    return found ? copy_text(found) : NULL;
}

bool is_python_program(const char *word)
{
    char *interpreter = shebang_interpreter(word);
    bool is_python = interpreter || is_interpreter(word);

    free(interpreter);
    return is_python;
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

/* False if the word is no Python script. */
static bool try_script(const struct path_search *search, const char *word)
{
    char *interpreter = shebang_interpreter(word), *program = interpreter ? find_program(word) : NULL;
    bool is_script = interpreter || text_ends_with(word, ".py");

    if (interpreter)
        visit_interpreter(search, interpreter);
    if (is_script)
        visit_script(search, program ? program : word);
    free(program);
    free(interpreter);
    return is_script;
}

void python_paths_visit(char *const *command, python_path_visitor *visit, void *context)
{
    struct path_search search = {visit, context};
    bool has_interpreter = false, has_script = false;

    for (size_t i = 0; i < WORD_LIMIT && command[i] && !has_script; i++) {
        if (is_interpreter(command[i])) {
            has_interpreter = true;
            visit_interpreter(&search, command[i]);
        } else if (has_interpreter && strcmp(command[i], "-m") == 0) {
            visit_packages(&search, ".", "");
        } else {
            has_script = try_script(&search, command[i]);
        }
    }
    if (has_interpreter || has_script)
        visit_settings(&search);
}
