#include "capture/uprobe/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/system/proc.h"

#define TRACEFS_FOLDER "/sys/kernel/tracing"
#define GROUP_PREFIX "bputraced_"

static int root = -1;
static bool lacks_uprobes;
static char prefix[80]; /* of our events: GROUP/EVENT, less the event's number */
static int owner_lock = -1;

/* The namespace ends with the thread, and the mount with its last descriptor. */
static void *mount_in_own_namespace(void *folder)
{
    if (unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
        mount("tracefs", TRACEFS_FOLDER, "tracefs", 0, NULL) == 0)
        *(int *)folder = open(TRACEFS_FOLDER, O_PATH | O_CLOEXEC);
    return NULL;
}

/* Linux 4.14 has no fsmount(). */
static int mount_privately(void)
{
    int folder = -1;
    pthread_t thread;

    if (pthread_create(&thread, NULL, mount_in_own_namespace, &folder) == 0)
        pthread_join(thread, NULL);
    return folder;
}

static int open_events(int folder)
{
    return openat(folder, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
}

static void try_root(int folder)
{
    if (folder < 0)
        return;

    int events = open_events(folder);
    if (events >= 0) {
        root = folder;
        close(events);
        return;
    }
    /* A mount point with nothing mounted on it has no README. */
    if (errno == ENOENT && faccessat(folder, "README", F_OK, 0) == 0)
        lacks_uprobes = true;
    close(folder);
}

bool tracefs_is_usable(void)
{
    if (root < 0)
        try_root(open(TRACEFS_FOLDER, O_PATH | O_CLOEXEC));
    if (root < 0)
        try_root(open("/sys/kernel/debug/tracing/.", O_PATH | O_CLOEXEC));
    if (root < 0)
        try_root(mount_privately());
    return root >= 0;
}

bool tracefs_lacks_uprobes(void)
{
    return !tracefs_is_usable() && lacks_uprobes;
}

static FILE *open_for_reading(const char *name)
{
    int fd = openat(root, name, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? NULL : fdopen(fd, "r");
}

static bool readme_offers_append(void)
{
    FILE *readme = open_for_reading("README");
    bool found = false;
    char line[256];

    while (readme && !found && fgets(line, sizeof(line), readme))
        found = strstr(line, "uprobe_events") && strstr(line, "append");
    if (readme)
        fclose(readme);
    return found;
}

bool tracefs_can_group(void)
{
    static bool is_known, can_group;

    if (!is_known)
        can_group = readme_offers_append();
    is_known = true;
    return can_group;
}

/* Frees `command`. */
static int send_command(char *command)
{
    int fd = open_events(root);
    int error = fd < 0 || write(fd, command, strlen(command)) < 0 ? -errno : 0;

    if (fd >= 0)
        close(fd);
    free(command);
    return error;
}

/* Each tracer has a byte of `uprobe_events`, whose position is in the names of its events. */
static struct flock lock_of(uint32_t token)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = token, .l_len = 1};
}

/* Tracers in two containers can have one pid, but not one start time. */
void tracefs_begin(void)
{
    uint32_t token = monotonic_ns();
    struct flock lock = lock_of(token);

    snprintf(prefix, sizeof(prefix), GROUP_PREFIX "%d/probe_%d_%x", getpid(), getpid(), token);
    /* A killed process releases its files from the highest number down, so this outlasts its probes. */
    owner_lock = open_events(root);
    fcntl(owner_lock, F_OFD_SETLK, &lock);
}

void tracefs_end(void)
{
    if (owner_lock >= 0)
        close(owner_lock);
    owner_lock = -1;
}

void tracefs_keep_only_descriptors(int first)
{
    int folder = fcntl(root, F_DUPFD, first + 2);

    owner_lock = dup2(owner_lock, first);
    root = dup2(folder, first + 1);
    closefrom(first + 2);
}

int tracefs_claim(void)
{
    int fd = root < 0 ? -1 : open_events(root);

    if (fd >= 0)
        flock(fd, LOCK_SH | LOCK_NB);
    return fd;
}

bool tracefs_is_claimed(void)
{
    int fd = open_events(root);
    bool is_claimed = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;

    if (fd >= 0)
        close(fd);
    return is_claimed;
}

int tracefs_add_event(int file, const uint64_t *offsets, size_t count, bool on_return)
{
    static int events_made;
    int number = ++events_made, error = 0;

    for (size_t i = 0; i < count && !error; i++)
        error = send_command(format_text("%c:%s_%d %s:0x%" PRIx64 "\n", on_return ? 'r' : 'p', prefix, number,
                                         descriptor_path(file).text, offsets[i]));
    if (error)
        tracefs_remove_event(number);
    return error ? error : number;
}

int tracefs_event_id(int number)
{
    char text[32];
    ssize_t length =
        read_small_file(text, sizeof(text), "%s/events/%s_%d/id", descriptor_path(root).text, prefix, number);

    return length < 0 ? length : strtol(text, NULL, 10);
}

void tracefs_remove_event(int number)
{
    send_command(format_text("-:%s_%d\n", prefix, number));
}

/* A line is "p:GROUP/EVENT". Returns the pid and token in it, or 0 if the event is no tracer's. */
static pid_t parse_owner(const char *line, uint32_t *token)
{
    char *end, expected[40];

    if (!line[0] || !text_starts_with(line + 1, ":" GROUP_PREFIX))
        return 0;

    long pid = strtol(line + strlen("p:" GROUP_PREFIX), &end, 10);
    snprintf(expected, sizeof(expected), "/probe_%ld_", pid);
    if (!text_starts_with(end, expected))
        return 0;
    *token = strtoul(end + strlen(expected), NULL, 16);
    return pid;
}

/* The pid cannot tell this of a closer, or of a tracer in another container. */
static bool is_locked(int events, uint32_t token)
{
    struct flock lock = lock_of(token);

    return fcntl(events, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

size_t tracefs_remove_stale_events(void)
{
    int claim = tracefs_claim();
    FILE *events = open_for_reading("uprobe_events");
    ARRAY(char *) commands = {0};
    char line[PATH_MAX + 256], previous[128] = "";
    size_t in_use = 0;

    while (events && fgets(line, sizeof(line), events)) {
        line[strcspn(line, " \n")] = '\0';

        /* An event has a line for each of its probes. */
        uint32_t token;
        pid_t pid = strcmp(line, previous) == 0 ? 0 : parse_owner(line, &token);
        bool has_ended = pid && (pid == getpid() || !proc_live_thread(pid));

        if (has_ended && is_locked(claim, token))
            in_use++;
        else if (has_ended)
            *array_append(&commands) = format_text("-:%s\n", line + 2);
        snprintf(previous, sizeof(previous), "%.127s", line);
    }
    if (events)
        fclose(events);
    array_for_each(command, &commands)
        send_command(*command);
    free(commands.items);
    if (claim >= 0)
        close(claim);
    return in_use;
}
