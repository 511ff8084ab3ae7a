#include "app/service/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "app/service/alarm.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define DRAFT_PREFIX ".bputraced-draft-"
#define TRACE_COUNT_LIMIT 5000
#define NAME_ATTEMPTS 100
#define AUTO_FLOOR_LIMIT (200 << 20)
#define SPACE_PATIENCE_NS (2 * NS_PER_S)
#define NEW_FILE (O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC)

struct trace_file {
    struct trace_name name;
    uint64_t number, size;
    bool continuous, slow;
    bool surplus; /* a trace of a slow task, beyond the share that those may take from the others */
};

typedef ARRAY(struct trace_file) trace_array;

static int open_or_make(struct folder *folder, const struct path_location *at)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC | (at->is_proc_link ? 0 : O_NOFOLLOW);

    folder->fd = openat(at->folder, at->name, flags);
    if (folder->fd < 0 && errno == ENOENT) {
        folder->made = mkdirat(at->folder, at->name, 0750) == 0;
        folder->fd = folder->made || errno == EEXIST ? openat(at->folder, at->name, flags) : -1;
    }
    if (folder->fd < 0)
        return -errno;
    if (folder->made)
        give_to_sudo_user(folder->fd);
    return 0;
}

static int open_path(struct folder *folder, const char *path, enum path_flags flags)
{
    struct path_location location;

    *folder = (struct folder){.fd = -1};

    int error = path_locate(path, flags | PATH_MAKE_FOLDERS, &location) ?: open_or_make(folder, &location);
    location_close(&location);
    return error;
}

int folder_open(struct folder *folder, const char *path)
{
    return open_path(folder, path, 0);
}

int folder_resolve(const char *path, char real[PATH_MAX])
{
    struct folder folder;
    int error = open_path(&folder, path, PATH_FOLLOW_LAST);
    ssize_t length = error ? 0 : readlink(descriptor_path(folder.fd).text, real, PATH_MAX - 1);

    real[MAX(length, 0)] = 0;
    folder_close(&folder);
    return error;
}

void folder_close(struct folder *folder)
{
    if (folder->fd >= 0)
        close(folder->fd);
    folder->fd = -1;
}

static struct trace_name next_name(struct folder *folder, const char *kind, enum trace_format format,
                                   uint64_t wall_clock_ns)
{
    time_t seconds = wall_clock_ns / NS_PER_S;
    struct trace_name name;
    struct tm local;
    char date[24];

    strftime(date, sizeof(date), "%Y%m%dT%H%M%S", localtime_r(&seconds, &local));
    snprintf(name.text, sizeof(name.text), "bpu-%06" PRIu64 "-%s-%s.%s", ++folder->last_number, date, kind,
             trace_format_names[format]);
    return name;
}

static bool is_our_name(const char *name, struct trace_file *file)
{
    char number[16], day[9], time[7], kind[16];
    int length = 0;

    if (sscanf(name, "bpu-%15[0-9]-%8[0-9]T%6[0-9]-%15[a-z].%n", number, day, time, kind, &length) < 4 ||
        !length || strcmp(name + length, trace_format_names[trace_format_of(name)]) != 0)
        return false;
    *file = (struct trace_file){.number = strtoull(number, NULL, 10),
                                .continuous = strcmp(kind, CONTINUOUS_KIND) == 0,
                                .slow = strcmp(kind, trigger_names[TRIGGER_SLOW]) == 0};
    memcpy(file->name.text, name, strlen(name));
    for (enum trigger trigger = 0; trigger < TRIGGER_COUNT; trigger++) {
        if (strcmp(kind, trigger_names[trigger]) == 0)
            return true;
    }
    return file->continuous;
}

/* Its writer holds a lock for as long as it lives. */
static bool delete_if_abandoned(struct folder *folder, const char *draft)
{
    int fd = openat(folder->fd, draft, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return false;

    bool deleted = flock(fd, LOCK_EX | LOCK_NB) == 0 && unlinkat(folder->fd, draft, 0) == 0;
    close(fd);
    return deleted;
}

static void survey_entry(struct folder *folder, const char *name, trace_array *files)
{
    bool draft = text_starts_with(name, DRAFT_PREFIX);
    struct trace_file file;
    struct stat status;

    if ((!draft && !is_our_name(name, &file)) ||
        fstatat(folder->fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return;
    if (draft) {
        folder->used += delete_if_abandoned(folder, name) ? 0 : status.st_size;
        return;
    }
    folder->used += file.size = status.st_size;
    folder->last_number = MAX(folder->last_number, file.number);
    *array_append(files) = file;
}

/* Continuous recording must not push out the incidents. */
static int compare_for_deletion(const void *left, const void *right)
{
    const struct trace_file *a = left, *b = right;

    if (a->continuous != b->continuous)
        return b->continuous - a->continuous;
    if (a->surplus != b->surplus)
        return b->surplus - a->surplus;
    return (a->number > b->number) - (a->number < b->number);
}

static int survey(struct folder *folder, trace_array *files)
{
    int fd = openat(folder->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);

    if (!listing)
        return -errno;
    folder->used = 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        survey_entry(folder, entry->d_name, files);
    closedir(listing);
    if (files->count)
        qsort(files->items, files->count, sizeof(*files->items), compare_for_deletion);
    return 0;
}

/* Slow tasks can be frequent. Beyond half of the room, they push out only each other. */
static void put_surplus_first(trace_array *files)
{
    uint64_t all = 0, slow = 0;

    array_for_each(file, files)
        all += file->continuous ? 0 : file->size;
    for (size_t i = files->count; i > 0; i--) {
        struct trace_file *file = &files->items[i - 1];

        file->surplus = file->slow && slow > all / 2;
        slow += file->slow ? file->size : 0;
    }
    if (files->count)
        qsort(files->items, files->count, sizeof(*files->items), compare_for_deletion);
}

static bool is_spared(const struct spared *spared, const struct trace_file *file)
{
    for (size_t i = 0; i < spared->count; i++) {
        if (spared->numbers[i] == file->number)
            return true;
    }
    return false;
}

static int delete_oldest(struct folder *folder, const trace_array *files, const struct spared *spared,
                         uint64_t bytes)
{
    size_t left = files->count;

    array_for_each(file, files) {
        if (!bytes && left < TRACE_COUNT_LIMIT)
            break;
        if (is_spared(spared, file))
            continue;
        if (unlinkat(folder->fd, file->name.text, 0) != 0 && errno != ENOENT)
            return -errno;
        bytes = elapsed(file->size, bytes);
        folder->used -= file->size;
        left--;
    }
    return 0;
}

static int make_room_among(struct folder *folder, const trace_array *files, const struct settings *settings,
                           uint64_t size, const struct spared *spared)
{
    uint64_t deletable = 0, parts = 0, deletable_parts = 0, floor = settings->min_free;
    struct statvfs disk;

    if (fstatvfs(folder->fd, &disk) != 0)
        return -errno;
    if (disk.f_flag & ST_RDONLY)
        return -EROFS;
    if (floor == FLOOR_AUTO)
        floor = MIN(disk.f_blocks * disk.f_frsize / 20, AUTO_FLOOR_LIMIT);
    array_for_each(file, files) {
        uint64_t gain = is_spared(spared, file) ? 0 : file->size;

        deletable += gain;
        deletable_parts += file->continuous ? gain : 0;
        parts += file->continuous ? file->size : 0;
    }

    /* A file system of no size, such as ramfs, has no limit. */
    uint64_t available = disk.f_blocks ? disk.f_bavail * disk.f_frsize : INT64_MAX;
    uint64_t under_floor = elapsed(available, floor + size);
    uint64_t over_budget = elapsed(settings->disk_budget, folder->used + size);
    bool has_growing_part = parts > deletable_parts;

    folder->room_for_parts =
        MIN(elapsed(floor, available + parts), elapsed(folder->used - parts, settings->disk_budget));
    if (under_floor > (spared->is_for_part ? deletable_parts : deletable))
        return -EBELOW_FLOOR;
    if (over_budget > (has_growing_part ? deletable_parts : deletable))
        return -EOVER_BUDGET;
    return delete_oldest(folder, files, spared, MAX(under_floor, over_budget));
}

int folder_make_room(struct folder *folder, const struct settings *settings, uint64_t size,
                     const struct spared *spared)
{
    trace_array files = {0};
    int error = survey(folder, &files);

    put_surplus_first(&files);
    if (!error)
        error = make_room_among(folder, &files, settings, size, spared);
    free(files.items);
    return error;
}

void folder_await_space(const struct folder *folder, uint64_t size)
{
    uint64_t deadline = monotonic_ns() + SPACE_PATIENCE_NS;
    struct statvfs disk;

    while (fstatvfs(folder->fd, &disk) == 0 && disk.f_blocks && disk.f_bavail * disk.f_frsize < size &&
           monotonic_ns() < deadline)
        nanosleep(&(struct timespec){0, 50 * NS_PER_MS}, NULL);
}

static int create(struct folder *folder, const struct trace_name *name)
{
    int fd = openat(folder->fd, name->text, NEW_FILE, 0640);

    if (fd < 0)
        return -errno;
    give_to_sudo_user(fd);
    return fd;
}

int folder_create_trace(struct folder *folder, const char *kind, enum trace_format format,
                        uint64_t wall_clock_ns, struct trace_name *name)
{
    int fd = -EEXIST;

    for (int i = 0; fd == -EEXIST && i < NAME_ATTEMPTS; i++) {
        *name = next_name(folder, kind, format, wall_clock_ns);
        fd = create(folder, name);
    }
    return fd;
}

int folder_create_draft(struct folder *folder, struct trace_name *name)
{
    snprintf(name->text, sizeof(name->text), DRAFT_PREFIX "%d-%" PRIu64, getpid(), monotonic_ns());

    int fd = create(folder, name);
    if (fd >= 0)
        flock(fd, LOCK_EX | LOCK_NB);
    return fd;
}

int folder_publish(struct folder *folder, const char *kind, enum trace_format format, uint64_t wall_clock_ns,
                   struct trace_name *name)
{
    struct trace_name draft = *name;
    struct stat status;
    int attempts = 0;

    /* Not every file system has RENAME_NOREPLACE. A rename follows no link, so the race is harmless. */
    do
        *name = next_name(folder, kind, format, wall_clock_ns);
    while (fstatat(folder->fd, name->text, &status, AT_SYMLINK_NOFOLLOW) == 0 && ++attempts < NAME_ATTEMPTS);
    if (attempts < NAME_ATTEMPTS && renameat(folder->fd, draft.text, folder->fd, name->text) == 0)
        return 0;
    *name = draft;
    return attempts < NAME_ATTEMPTS ? -errno : -EEXIST;
}
