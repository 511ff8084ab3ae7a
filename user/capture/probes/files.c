#include "capture/probes/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "capture/probes/bindings.h"
#include "lib/base/log.h"
#include "lib/base/names.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

/* Files stay probed after their last user, so that a restarted program is seen from its first call. */
#define UNUSED_LIMIT 24
#define PROBED_LIMIT 256
#define IRRELEVANT_LIMIT 4096

#ifdef __aarch64__
#define OUR_MACHINE EM_AARCH64
#else
#define OUR_MACHINE EM_X86_64
#endif

/* x86-64's return probes make a system call, which only these kernels let seccomp filters deny. */
static bool return_probes_can_kill(void)
{
    struct utsname system;
    char *end;

    uname(&system);
    long major = strtol(system.release, &end, 10), minor = strtol(end + 1, NULL, 10);
    return OUR_MACHINE == EM_X86_64 && major == 6 && minor >= 11 && minor <= 13;
}

bool files_init(struct files *files, struct backend *backend, struct stream *notes,
                const struct capture_options *options)
{
    *files = (struct files){.backend = backend,
                            .notes = notes,
                            .plan.no_return_probes = options->no_return_probes || return_probes_can_kill(),
                            .changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)};
    files->patterns.for_agent = backend->hook_functions;
    array_for_each(text, &options->probes)
        probe_patterns_add(&files->patterns, *text);
    return true;
}

static void free_file(struct files *files, struct probed_file *file)
{
    bindings_remove_file(files, file);
    if (file->watch >= 0)
        inotify_rm_watch(files->changes, file->watch);
    if (file->library)
        library_free(file->library);
    free(file->matches.functions.items);
    free(file->matches.sites.items);
    free(file->matches.keys.items);
    target_file_close(&file->source);
    free(file);
}

void files_free(struct files *files)
{
    array_for_each(file, &files->probed)
        free_file(files, *file);
    free(files->probed.items);
    free(files->bindings.items);
    probe_patterns_clear(&files->patterns);
    table_clear(&files->without_role, NULL);
    table_clear(&files->without_match, NULL);
    close(files->changes);
}

static uint64_t version_of(const struct stat *status)
{
    return status->st_mtim.tv_sec * NS_PER_S + status->st_mtim.tv_nsec + status->st_size;
}

/* Containers of one image show one file under several devices, and probing it twice would count twice. */
bool files_are_alike(const struct target_file *a, const struct target_file *b)
{
    return a->status.st_ino == b->status.st_ino && version_of(&a->status) == version_of(&b->status) &&
           (a->status.st_dev == b->status.st_dev || a->file_system == FILE_SYSTEM_OVERLAY ||
            b->file_system == FILE_SYSTEM_OVERLAY);
}

bool files_have_same_ctime(const struct target_file *a, const struct target_file *b)
{
    return memcmp(&a->status.st_ctim, &b->status.st_ctim, sizeof(a->status.st_ctim)) == 0;
}

static struct probed_file *find(struct files *files, const struct target_file *source)
{
    struct probed_file *found = NULL;

    array_for_each(file, &files->probed) {
        if (files_are_alike(&(*file)->source, source) &&
            (!found || (!(*file)->withdrawn && files_have_same_ctime(&(*file)->source, source))))
            found = *file;
    }
    return found;
}

static bool has_room(struct files *files)
{
    static bool said;
    size_t libraries = 0;

    files_tidy(files);
    array_for_each(file, &files->probed)
        libraries += (*file)->library != NULL;
    if (libraries < PROBED_LIMIT)
        return true;
    if (!said)
        say("%d files of the runtime are probed, which is the limit; new ones are not.", PROBED_LIMIT);
    said = true;
    return false;
}

static bool is_listed(const struct table *irrelevant, const struct stat *status)
{
    return table_get(irrelevant, status->st_ino, version_of(status) + status->st_dev);
}

/* `fd` is what reading the file gave. After an error that may pass, the file is tried again. */
static void add_to_list(struct table *irrelevant, const struct stat *status, int fd)
{
    if (table_count(irrelevant) == IRRELEVANT_LIMIT)
        table_clear(irrelevant, NULL);
    if (fd >= 0 || fd == -EFBIG)
        table_put(irrelevant, status->st_ino, version_of(status) + status->st_dev, irrelevant);
}

static void find_roles(struct files *files, struct probed_file *file, const char *path)
{
    if (is_listed(&files->without_role, &file->source.status) || !has_room(files))
        return;

    int fd = target_file_read(&file->source, path, LIBRARY_COPY_LIMIT);
    file->library = fd < 0 ? NULL : library_inspect(fd, path, OUR_MACHINE, &files->plan);
    if (file->library) {
        close(file->library->fd);
        file->library->fd = -1;
    } else {
        add_to_list(&files->without_role, &file->source.status, fd);
    }
}

static void find_matches(struct files *files, struct probed_file *file, const char *path, pid_t pid,
                         bool is_copy)
{
    if (file->matches.functions.count || !probe_patterns_cover(&files->patterns, path, false) ||
        is_listed(&files->without_match, &file->source.status))
        return;

    int fd = target_file_read(&file->source, path, COPY_SIZE_LIMIT);
    file->matches = probe_patterns_match(&files->patterns, fd, path, pid, is_copy);
    if (!file->matches.functions.count)
        add_to_list(&files->without_match, &file->source.status, fd);
    if (fd >= 0)
        close(fd);
}

struct probed_file *files_probe(struct files *files, struct target_file *source, const char *path, pid_t pid,
                                enum file_use use)
{
    struct probed_file *known = use == FILE_COPIED_UP ? NULL : find(files, source);

    /* Another container may have copied the file up, and a callback must be probed in the process's own. */
    if (known && use == FILE_CALLBACK && !known->library && !known->matches.functions.count &&
        !files_have_same_ctime(&known->source, source))
        known = NULL;

    struct probed_file *file = known;
    if (known) {
        target_file_close(source);
    } else {
        file = allocate(sizeof(*file));
        *file = (struct probed_file){.source = *source, .watch = -1};
        find_roles(files, file, path);
    }
    if (use != FILE_AHEAD)
        find_matches(files, file, path, pid, use == FILE_COPIED_UP);
    if (known)
        return known;
    if (!file->library && !file->matches.functions.count && use != FILE_CALLBACK) {
        free_file(files, file);
        return NULL;
    }
    file->name = name_from(basename(path));
    file->watch = inotify_add_watch(files->changes, descriptor_path(file->source.handle).text, IN_MODIFY);
    if (file->library)
        bindings_add_library(files, file);
    return *array_append(&files->probed) = file;
}

/* A file with matches does not count: it stays, since inspecting it again would count them again. */
static bool is_unused_library(const struct probed_file *file)
{
    return file->users == 0 && file->library && !file->matches.functions.count;
}

void files_tidy(struct files *files)
{
    size_t unused = 0, kept = 0;
    char events[4096];

    while (read(files->changes, events, sizeof(events)) > 0)
        continue;
    array_for_each(file, &files->probed)
        unused += is_unused_library(*file);
    array_for_each(slot, &files->probed) {
        struct probed_file *file = *slot;
        struct stat now;
        int error = target_file_stat(&file->source, file->name, &now);
        /* In a file that was written over, the sites are no longer where instructions begin. */
        bool changed = error ? error == -ESTALE : version_of(&now) != version_of(&file->source.status);
        bool is_surplus =
            file->library ? is_unused_library(file) && unused > UNUSED_LIMIT : !file->matches.functions.count;

        if (changed)
            bindings_withdraw(files, file);
        if (file->users == 0 && (changed || is_surplus || now.st_nlink == 0)) {
            unused -= is_unused_library(file);
            free_file(files, file);
        } else {
            files->probed.items[kept++] = file;
        }
    }
    files->probed.count = kept;
}
