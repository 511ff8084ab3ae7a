#include "capture/probes/preattach.h"

#include <dirent.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/probes/bindings.h"
#include "capture/probes/python_paths.h"
#include "lib/base/text.h"
#include "lib/system/child.h"
#include "model/source.h"

#define SYSTEM_FOLDERS "/usr/lib:/usr/local/lib:/usr/lib/aarch64-linux-gnu:/usr/lib/x86_64-linux-gnu"
#define ARGUMENT_LIMIT 32

struct library_search {
    struct files *files;
    pid_t command;
    role_set roles;
    bool in_own_folders; /* those that the command names, where any library may have marks */
};

static void probe_matches(struct files *files, pid_t pid, const char *path)
{
    char *real = realpath(path, NULL);
    const char *name = real && probe_patterns_cover(&files->patterns, real, false) ? real : path;
    struct target_file source;
    struct probed_file *file =
        probe_patterns_cover(&files->patterns, name, false) && target_file_find(&source, 0, name) == 0
            ? files_probe(files, &source, name, 0, FILE_LOADED)
            : NULL;

    if (file && pid)
        bindings_add_matches(files, file, pid);
    free(real);
}

void preattach_paths(struct files *files, pid_t command, const pid_array *pids)
{
    array_for_each(pattern, &files->patterns.all) {
        const char *library = pattern->parsed.library;

        if (!library || !strchr(library, '/'))
            continue;
        probe_matches(files, command, library);
        array_for_each(pid, pids)
            probe_matches(files, *pid, library);
    }
}

static void try_file(struct library_search *search, const char *path)
{
    struct target_file source;
    struct probed_file *file = target_file_find(&source, 0, path) == 0
                                   ? files_probe(search->files, &source, path, 0, FILE_AHEAD)
                                   : NULL;

    if (file && search->command)
        bindings_add_common(search->files, file, search->command);
    search->roles |= file && file->library ? file->library->roles : 0;
}

static bool has_marks(const char *path)
{
    int fd = open_regular(path);
    struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd);
    bool has = file && elf_file_has_noted_functions(file);

    elf_file_close(file);
    if (fd >= 0)
        close(fd);
    return has;
}

static void try_folder(struct library_search *search, const char *path)
{
    DIR *folder = opendir(path);

    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char *file = format_text("%s/%s", path, entry->d_name);

        if (has_probed_file_name(entry->d_name) ||
            (search->in_own_folders && strstr(entry->d_name, ".so") && has_marks(file)))
            try_file(search, file);
        if (search->command && probe_patterns_cover(&search->files->patterns, entry->d_name, true))
            probe_matches(search->files, search->command, file);
        free(file);
    }
    if (folder)
        closedir(folder);
}

/* `list` may be NULL. `origin` is what $ORIGIN stands for. */
static void try_each(struct library_search *search, void (*try)(struct library_search *, const char *),
                     const char *list, const char *origin)
{
    char *copy = copy_text(list ? list : ""), *rest = copy;

    for (char *entry; (entry = strsep(&rest, ":"));) {
        size_t skipped = text_starts_with(entry, "$ORIGIN")     ? strlen("$ORIGIN")
                         : text_starts_with(entry, "${ORIGIN}") ? strlen("${ORIGIN}")
                                                                : 0;
        char *path = format_text("%s%s", skipped ? origin : "", entry + skipped);

        try(search, path);
        free(path);
    }
    free(copy);
}

static void try_beside(struct library_search *search, const char *path)
{
    char *real = realpath(path, NULL);
    int fd = real ? open_regular(real) : -1;
    struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd);

    if (file && (elf_file_has_noted_functions(file) || elf_file_import_slot(file, "ioctl")))
        try_file(search, real);
    if (file)
        probe_matches(search->files, search->command, path);
    if (fd >= 0) {
        const char *folder = dirname(real);

        try_each(search, try_folder, file ? elf_file_search_path(file) : NULL, folder);
        try_folder(search, folder);
        elf_file_close(file);
        close(fd);
    }
    free(real);
}

static void try_setting(struct library_search *search, const char *setting)
{
    if (text_starts_with(setting, "LD_LIBRARY_PATH="))
        try_each(search, try_folder, strchr(setting, '=') + 1, "");
    for_each_source(source) {
        const char *prefix = (*source)->probes->plugin_setting;

        if (prefix && text_starts_with(setting, prefix))
            try_each(search, try_file, setting + strlen(prefix), "");
    }
}

/* The real program is often an argument of taskset, env or python3, and a script is often in the argument of
 * sh -c. */
static void try_argument(struct library_search *search, const char *argument)
{
    char *words = copy_text(argument), *rest = words;

    try_beside(search, argument);
    try_setting(search, argument);
    for (char *word; strchr(argument, ' ') && (word = strsep(&rest, " ;&'\"\n"));) {
        try_beside(search, word);
        try_setting(search, word);
    }
    free(words);
}

static void try_python_path(void *search, const char *path, bool is_folder)
{
    (is_folder ? try_folder : try_beside)(search, path);
}

role_set preattach_libraries(struct files *files, char **command, pid_t pid)
{
    struct library_search search = {files, pid, 0, true};

    if (command) {
        char *program = find_program(command[0]);

        try_beside(&search, program ? program : "");
        free(program);
        for (size_t i = 1; command[i] && i < ARGUMENT_LIMIT; i++)
            try_argument(&search, command[i]);
        for (char **setting = environ; *setting; setting++)
            try_setting(&search, *setting);
    }
    search.in_own_folders = false;
    if (command)
        python_paths_visit(command, try_python_path, &search);
    for_each_source(source)
        try_each(&search, try_folder, (*source)->probes->folders, "");
    try_each(&search, try_folder, SYSTEM_FOLDERS, "");
    return search.roles;
}
