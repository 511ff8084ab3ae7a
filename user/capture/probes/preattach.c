#include "capture/probes/preattach.h"

#include <dirent.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/system/child.h"

#define USUAL_FOLDERS                                                                            \
    "/usr/lib/hbbpu:/usr/hobot/lib:/usr/lib:/usr/local/lib:/usr/lib/aarch64-linux-gnu:/usr/lib/" \
    "x86_64-linux-gnu"
#define ARGUMENT_LIMIT 32

struct search {
    struct files *files;
    struct user_probes *user_probes;
    role_set roles;
};

static void try_file(struct search *search, const char *path)
{
    struct target_file source;
    struct probed_file *file =
        target_file_find(&source, 0, path) == 0 ? files_probe(search->files, &source, path) : NULL;

    search->roles |= file ? file->library->roles : 0;
}

static void try_folder(struct search *search, const char *path)
{
    DIR *folder = opendir(path);

    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char *file = format_text("%s/%s", path, entry->d_name);

        if (has_probed_file_name(entry->d_name))
            try_file(search, file);
        if (wishes_concern(&search->user_probes->wishes, entry->d_name, true))
            user_probes_foresee(search->user_probes, file);
        free(file);
    }
    if (folder)
        closedir(folder);
}

/* `list` may be NULL. `origin` is what $ORIGIN stands for. */
static void try_each(struct search *search, void (*try)(struct search *, const char *), const char *list,
                     const char *origin)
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

static void try_beside(struct search *search, const char *path)
{
    char *real = realpath(path, NULL);
    int fd = real ? open_regular(real) : -1;
    struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd);

    if (file)
        user_probes_foresee(search->user_probes, path);
    if (fd >= 0) {
        const char *folder = dirname(real);

        try_each(search, try_folder, file ? elf_file_search_path(file) : NULL, folder);
        try_folder(search, folder);
        elf_file_close(file);
        close(fd);
    }
    free(real);
}

static void try_setting(struct search *search, const char *setting)
{
    if (text_starts_with(setting, "LD_LIBRARY_PATH="))
        try_each(search, try_folder, strchr(setting, '=') + 1, "");
    if (text_starts_with(setting, "HB_DNN_PLUGIN_PATH="))
        try_each(search, try_file, strchr(setting, '=') + 1, "");
}

/* The real program is often an argument of taskset, env or python3, and a script is often in the argument of
 * sh -c. */
static void try_argument(struct search *search, const char *argument)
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

role_set foresee_libraries(struct files *files, struct user_probes *user_probes, char **command)
{
    struct search search = {files, user_probes, 0};

    if (command) {
        char *program = find_program(command[0]);

        try_beside(&search, program ? program : "");
        free(program);
        for (size_t i = 1; command[i] && i < ARGUMENT_LIMIT; i++)
            try_argument(&search, command[i]);
        for (char **setting = environ; *setting; setting++)
            try_setting(&search, *setting);
    }
    try_each(&search, try_folder, USUAL_FOLDERS, "");
    return search.roles;
}
