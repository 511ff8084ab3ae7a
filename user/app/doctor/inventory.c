#include "app/doctor/inventory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/options.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/perf/selection.h"

#define BOARD_FOLDERS "/usr/lib/hbbpu:/usr/hobot/lib:/usr/lib/hbmedia:/usr/lib"
#define RUNTIME_LIMIT 32
#define FILE_LIMIT 32 /* of each */
#define CRC_SIZE_LIMIT (256 << 20)

static bool has_file(const struct runtime *runtime, const struct stat *status)
{
    array_for_each(file, &runtime->files) {
        if (file->library->status.st_dev == status->st_dev && file->library->status.st_ino == status->st_ino)
            return true;
    }
    return false;
}

/* Takes over `fd`, which may be negative. */
static void add_file(struct runtime *runtime, int fd, const char *path)
{
    struct library *library = fd < 0 ? NULL : library_inspect(fd, path, 0, &(struct plan_options){0});

    if (!library)
        return;
    if (runtime->files.count == FILE_LIMIT || has_file(runtime, &library->status)) {
        library_free(library);
        return;
    }

    struct image *image = image_open(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    struct runtime_file *file = array_append(&runtime->files);
    *file = (struct runtime_file){
        .library = library, .path = copy_text(path), .crc = file_crc(fd, CRC_SIZE_LIMIT)};
    if (image)
        memcpy(file->build_id, image->build_id, sizeof(file->build_id));
    image_close(image);
    runtime->roles |= library->roles;
}

static void keep(runtime_array *runtimes, const struct runtime *runtime)
{
    if (runtime->files.count > 0)
        *array_append(runtimes) = *runtime;
}

static void add_mapping(void *context, const struct mapping *mapping)
{
    struct runtime *runtime = context;

    add_file(runtime, proc_open_mapped(runtime->pid, mapping), mapping->path);
}

bool inventory_add_process(runtime_array *runtimes, pid_t pid)
{
    struct selection selection = {SELECT_PROCESSES, {&pid, 1, 1}, NULL};

    if (!selection_resolve(&selection))
        return false;

    struct runtime runtime = {.pid = pid};
    int error = proc_visit_code(pid, add_mapping, &runtime);
    keep(runtimes, &runtime);
    if (error && error != -ETIMEDOUT)
        say("cannot read the mappings of process %d: %s.\n  Run it with sudo.", pid, strerror(-error));
    return !error;
}

void inventory_add_running(runtime_array *runtimes)
{
    pid_array pids = {0};

    proc_list_processes(&pids);
    array_for_each(pid, &pids) {
        struct runtime runtime = {.pid = *pid};

        if (process_may_have_probes(*pid) && runtimes->count < RUNTIME_LIMIT)
            proc_visit_code(*pid, add_mapping, &runtime);
        keep(runtimes, &runtime);
    }
    free(pids.items);
}

static int is_runtime_entry(const struct dirent *entry)
{
    return has_probed_file_name(entry->d_name);
}

static int add_folder(struct runtime *runtime, const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_runtime_entry, alphasort);

    if (count < 0)
        return -errno;
    for (int i = 0; i < count; i++) {
        char *path =
            format_text("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", entries[i]->d_name);

        add_file(runtime, open_regular(path), path);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

bool inventory_add_paths(runtime_array *runtimes, char *const *paths)
{
    struct runtime runtime = {0};
    int error = 0;

    for (; *paths && !error; paths++) {
        if ((error = add_folder(&runtime, *paths)) == -ENOTDIR) {
            int fd = open_regular(*paths);

            error = MIN(fd, 0);
            add_file(&runtime, fd, *paths);
        }
        if (error)
            say("cannot read %s: %s.\n  Name the runtime's libraries, or their folder.", PRINTABLE(*paths),
                strerror(-error));
    }
    keep(runtimes, &runtime);
    return !error;
}

void inventory_add_installed(runtime_array *runtimes)
{
    const char *search_path = getenv("LD_LIBRARY_PATH");
    char *folders = format_text("%s:" BOARD_FOLDERS, search_path ? search_path : "");
    struct runtime runtime = {0};

    for (char *rest = folders; rest;)
        add_folder(&runtime, strsep(&rest, ":"));
    keep(runtimes, &runtime);
    free(folders);
}

void inventory_free(runtime_array *runtimes)
{
    array_for_each(runtime, runtimes) {
        array_for_each(file, &runtime->files) {
            library_free(file->library);
            free(file->path);
        }
        free(runtime->files.items);
    }
    free(runtimes->items);
}
