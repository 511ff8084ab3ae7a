#include "capture/probes/files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "lib/base/log.h"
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

void files_init(struct files *files, struct backend *backend, bool no_return_probes)
{
    *files = (struct files){.backend = backend,
                            .plan.no_return_probes = no_return_probes || return_probes_can_kill(),
                            .changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)};
}

void files_withdraw(struct files *files, struct probed_file *file)
{
    if (file->attachment)
        files->backend->detach(files->backend, file->attachment);
    file->attachment = NULL;
    file->withdrawn = true;
}

static void free_file(struct files *files, struct probed_file *file)
{
    files_withdraw(files, file);
    inotify_rm_watch(files->changes, file->watch);
    library_free(file->library);
    target_file_close(&file->source);
    free(file);
}

void files_free(struct files *files)
{
    array_for_each(file, &files->probed)
        free_file(files, *file);
    free(files->probed.items);
    table_clear(&files->irrelevant, NULL);
    close(files->changes);
}

static uint64_t version_of(const struct stat *status)
{
    return status->st_mtim.tv_sec * NS_PER_S + status->st_mtim.tv_nsec + status->st_size;
}

/* Containers of one image show one file under several devices, and probing it twice would count twice. */
static bool are_alike(const struct target_file *a, const struct target_file *b)
{
    return a->status.st_ino == b->status.st_ino && version_of(&a->status) == version_of(&b->status) &&
           (a->status.st_dev == b->status.st_dev || a->file_system == FILE_SYSTEM_OVERLAY ||
            b->file_system == FILE_SYSTEM_OVERLAY);
}

static bool have_same_ctime(const struct target_file *a, const struct target_file *b)
{
    return memcmp(&a->status.st_ctim, &b->status.st_ctim, sizeof(a->status.st_ctim)) == 0;
}

static struct probed_file *find(struct files *files, const struct target_file *source)
{
    struct probed_file *found = NULL;

    array_for_each(file, &files->probed) {
        if (are_alike(&(*file)->source, source) &&
            (!found || (!(*file)->withdrawn && have_same_ctime(&(*file)->source, source))))
            found = *file;
    }
    return found;
}

static struct probed_file *add(struct files *files, struct library *library, const struct target_file *source)
{
    struct probed_file *file = allocate(sizeof(*file));
    char path[32];

    close(library->fd);
    library->fd = -1;
    file->library = library;
    file->source = *source;
    snprintf(path, sizeof(path), "/proc/self/fd/%d", source->handle);
    file->watch = inotify_add_watch(files->changes, path, IN_MODIFY);
    if (files->backend->attach) {
        file->attachment =
            files->backend->attach(files->backend, source->handle, &library->sites, 0, library->name);
        file->attached_at = monotonic_ns();
        file->withdrawn = file->attach_failed = !file->attachment;
        files->has_failed |= file->withdrawn;
        say_debug("%zu probes on %s", library->sites.count, PRINTABLE(library->name));
    }
    return *array_append(&files->probed) = file;
}

static bool has_room(struct files *files)
{
    static bool said;

    files_tidy(files);
    if (files->probed.count < PROBED_LIMIT)
        return true;
    if (!said)
        say("%d files of the runtime are probed, which is the limit; new ones are not.", PROBED_LIMIT);
    said = true;
    return false;
}

static struct probed_file *inspect(struct files *files, struct target_file *source, const char *path)
{
    uint64_t stamp = version_of(&source->status) + source->status.st_dev, inode = source->status.st_ino;
    int fd = !table_get(&files->irrelevant, inode, stamp) && has_room(files)
                 ? target_file_read(source, path, LIBRARY_COPY_LIMIT)
                 : -1;
    struct library *library = fd < 0 ? NULL : library_inspect(fd, path, OUR_MACHINE, &files->plan);

    if (library)
        return add(files, library, source);
    target_file_close(source);
    if (table_count(&files->irrelevant) == IRRELEVANT_LIMIT)
        table_clear(&files->irrelevant, NULL);
    if (fd >= 0 || fd == -EFBIG)
        table_put(&files->irrelevant, inode, stamp, files);
    return NULL;
}

struct probed_file *files_probe(struct files *files, struct target_file *source, const char *path)
{
    struct probed_file *known = find(files, source);

    if (!known)
        return inspect(files, source, path);
    target_file_close(source);
    return known;
}

struct probed_file *files_probe_copy(struct files *files, const struct probed_file *known,
                                     struct target_file *source, const char *path)
{
    if (!have_same_ctime(&known->source, source))
        return inspect(files, source, path);
    target_file_close(source);
    return NULL;
}

void files_tidy(struct files *files)
{
    size_t unused = 0, kept = 0;
    char events[4096];

    while (read(files->changes, events, sizeof(events)) > 0)
        continue;
    array_for_each(file, &files->probed)
        unused += (*file)->users == 0;
    array_for_each(slot, &files->probed) {
        struct probed_file *file = *slot;
        struct stat now;
        int error = target_file_stat(&file->source, file->library->name, &now);
        /* In a file that was written over, the sites are no longer where instructions begin. */
        bool changed = error ? error == -ESTALE : version_of(&now) != version_of(&file->source.status);

        if (changed)
            files_withdraw(files, file);
        if (file->users == 0 && (changed || unused > UNUSED_LIMIT || now.st_nlink == 0)) {
            free_file(files, file);
            unused--;
        } else {
            files->probed.items[kept++] = file;
        }
    }
    files->probed.count = kept;
}
