#include "lib/system/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

ssize_t read_small_file(char *text, size_t size, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, path_format);
    vsnprintf(path, sizeof(path), path_format, arguments);
    va_end(arguments);

    text[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    ssize_t length = read(fd, text, size - 1);
    int error = errno;
    close(fd);
    if (length < 0)
        return -error;
    length -= length > 0 && text[length - 1] == '\n';
    text[length] = '\0';
    return length;
}

static bool list_numbers(int fd, pid_array *numbers)
{
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    int64_t number;

    if (!folder)
        return false;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (parse_integer(entry->d_name, 1, INT32_MAX, &number))
            *array_append(numbers) = number;
    }
    closedir(folder);
    return true;
}

bool proc_list_processes(pid_array *pids)
{
    return list_numbers(open_formatted(O_DIRECTORY, "/proc"), pids);
}

bool proc_list_threads(pid_t pid, pid_array *tids)
{
    return list_numbers(open_formatted(O_DIRECTORY, "/proc/%d/task", pid), tids);
}

bool proc_list_descriptors(pid_t pid, pid_array *fds)
{
    return list_numbers(open_formatted(O_DIRECTORY, "/proc/%d/fd", pid), fds);
}

char proc_state(pid_t tid)
{
    char text[512];
    ssize_t length = read_small_file(text, sizeof(text), "/proc/%d/task/%d/stat", tid, tid);
    const char *name_end = strrchr(text, ')');

    /* If we are out of descriptors, that does not mean that the thread has ended. */
    if ((length == -EMFILE || length == -ENFILE) && (kill(tid, 0) == 0 || errno == EPERM))
        return 'S';
    return name_end && name_end[1] ? name_end[2] : 'X';
}

static bool is_alive(pid_t tid)
{
    return !strchr("ZX", proc_state(tid));
}

pid_t proc_live_thread(pid_t pid)
{
    pid_array tids = {0};
    pid_t found = 0;

    if (is_alive(pid))
        return pid;
    proc_list_threads(pid, &tids);
    array_for_each(tid, &tids) {
        if (!found && is_alive(*tid))
            found = *tid;
    }
    free(tids.items);
    return found;
}

long proc_status_number(pid_t pid, const char *key)
{
    char text[8192];

    read_small_file(text, sizeof(text), "/proc/%d/status", pid);
    for (const char *line = text; (line = strchr(line, '\n')); line++) {
        if (text_starts_with(line + 1, key))
            return strtol(line + 1 + strlen(key), NULL, 10);
    }
    return -1;
}

/* The last number of NSpid. A kernel without pid namespaces has no such line. */
uint32_t proc_inner_id(pid_t pid, pid_t tid)
{
    char status[8192], *line, *end;

    if (read_small_file(status, sizeof(status), "/proc/%d/task/%d/status", pid, tid) <= 0)
        return 0;
    if (!(line = strstr(status, "\nNSpid:\t")) || !(end = strchr(line + 1, '\n')))
        return tid;
    *end = '\0';
    return strtoul(strrchr(line, '\t'), NULL, 10);
}

bool proc_name(pid_t pid, char name[COMM_SIZE])
{
    return read_small_file(name, COMM_SIZE, "/proc/%d/comm", pid) > 0;
}

int reopen_for_reading(int fd)
{
    return open_formatted(O_RDONLY | O_NONBLOCK, "%s", descriptor_path(fd).text);
}

/* Without O_NONBLOCK, the owner of the file could make us wait for 45 s by taking a lease on it. */
int reopen_for_writing(int fd)
{
    return open_formatted(O_RDWR | O_NONBLOCK, "%s", descriptor_path(fd).text);
}

int open_regular(const char *path)
{
    int handle = open(path, O_PATH | O_CLOEXEC);
    struct stat status;

    if (handle < 0)
        return -errno;

    int fd = fstat(handle, &status) == 0 && S_ISREG(status.st_mode) ? reopen_for_reading(handle) : -ENOENT;
    close(handle);
    return fd;
}
