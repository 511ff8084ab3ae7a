#include "capture/inject/inject.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/inject/layout.h"
#include "capture/inject/machine.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/system/proc.h"

#define TIME_LIMIT_NS (15 * NS_PER_S)
/*
 * dlopen fails within a few system calls, and its reason lasts only while we hold the thread. Once it has
 * succeeded, hooking makes hundreds more, and on a busy machine a stop at each would take seconds.
 */
#define STOP_LIMIT 100
#define POLL_US 500
#define OTHER_WAYS "Start it as `bputraced -- CMD`, or with libbputraced-agent.so in LD_PRELOAD."

struct injection {
    pid_t pid;
    const char *bytes;
    size_t size;
    uint64_t function; /* to call in place of dlopen; or 0 */

    int memory;
    uint64_t code, arguments_at;
    struct stub_arguments arguments;
    struct tracee tracee;
    struct stat file; /* the memfd */
    bool is_loaded, succeeded;
};

static bool refuse(const struct injection *injection, const char *cause, const char *remedy)
{
    say("cannot inject into process %d: %s.\n  %s", injection->pid, cause, remedy);
    return false;
}

static bool explain(const struct injection *injection, int error)
{
    switch (error) {
    case -EPERM:
    case -EACCES:
        return refuse(injection, "no permission to use ptrace on it",
                      geteuid() ? "Run the same command with sudo."
                                : "That needs CAP_SYS_PTRACE, and kernel.yama.ptrace_scope below 3.");
    case -ESRCH:
        return refuse(injection, "it has ended", "Check its pid.");
    case -EINTR:
        return refuse(injection, "it is stopped", "Let it go on with `kill -CONT`, and try again.");
    case -EAGAIN:
        return refuse(injection, "none of its threads came to a point where that is safe",
                      "Try again. Or: " OTHER_WAYS);
    case -ETIMEDOUT:
        return refuse(injection, "its thread did not answer in time",
                      "It goes on by itself; try again later.");
    default:
        return refuse(injection, strerror(-error), OTHER_WAYS);
    }
}

static bool check_threads(const struct injection *injection)
{
    bool is_filtered = false, is_debugged = false, is_stopped = false;
    pid_array tids = {0};

    proc_list_threads(injection->pid, &tids);
    array_for_each(tid, &tids) {
        is_filtered |= proc_status_number(*tid, "Seccomp:") > 0;
        is_debugged |= proc_status_number(*tid, "TracerPid:") > 0;
        is_stopped |= proc_state(*tid) == 'T';
    }
    free(tids.items);
    if (is_filtered)
        return refuse(injection, "it has a seccomp filter, which might kill it for our system calls",
                      OTHER_WAYS);
    if (is_debugged)
        return refuse(injection, "a debugger is attached to it", "Detach that, and try again.");
    return !is_stopped || explain(injection, -EINTR);
}

/* The address is the target's word, and the process may have become another program since. */
static void accept_function(void *context, const struct mapping *mapping)
{
    struct injection *injection = context;

    if (injection->function - mapping->start < mapping->end - mapping->start &&
        strstr(mapping->path, "libbputraced-agent")) {
        injection->arguments.dlopen = injection->function;
        injection->arguments.dlerror = 0;
    }
}

static bool prepare(struct injection *injection)
{
    char path[40];

    /* Opened first: should the process exec from here on, our writes go nowhere. */
    snprintf(path, sizeof(path), "/proc/%d/mem", proc_live_thread(injection->pid));
    injection->memory = open(path, O_RDWR | O_CLOEXEC);
    if (injection->memory < 0)
        return explain(injection, errno == ENOENT ? -ESRCH : -errno);
    if (!check_threads(injection))
        return false;
    if (!layout_find_loader(injection->pid, &injection->arguments))
        return refuse(injection, "it is static, or has no 64-bit glibc",
                      "Only uprobes can trace it:  bputraced doctor");
    if (injection->function) {
        proc_visit_code(injection->pid, accept_function, injection);
        if (injection->arguments.dlopen != injection->function)
            return refuse(injection, "its agent is not where it should be", OTHER_WAYS);
    }
    injection->code = layout_find_room(injection->pid);
    return injection->code || refuse(injection, "its code has no padding to spare", OTHER_WAYS);
}

static int run_to_stage(struct injection *injection, uint64_t stage)
{
    struct stub_arguments *arguments = &injection->arguments;

    for (int stops = 0; arguments->stage < stage && (stage != STAGE_DONE || stops < STOP_LIMIT); stops++) {
        int error = tracee_run_to_system_call(&injection->tracee);

        if (error)
            return error;
        if (pread(injection->memory, arguments, sizeof(*arguments), injection->arguments_at) !=
            sizeof(*arguments))
            return -ESRCH;
    }
    return 0;
}

/* The number is the target's word. Of all files, only a memfd can be without F_SEAL_SEAL. */
static int open_memfd(pid_t tid, int number)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, number);
    int readable = open_regular(path);
    if (readable < 0)
        return readable;

    int seals = fcntl(readable, F_GET_SEALS);
    int fd = seals >= 0 && !(seals & F_SEAL_SEAL) ? reopen_for_writing(readable) : -EBADF;
    close(readable);
    return fd;
}

static int fill_file(struct injection *injection)
{
    struct stub_arguments *arguments = &injection->arguments;
    int fd = arguments->fd < 0 ? (int)arguments->fd : open_memfd(injection->tracee.tid, arguments->fd);

    if (fd < 0)
        return fd;

    bool filled = fstat(fd, &injection->file) == 0 &&
                  write(fd, injection->bytes, injection->size) == (ssize_t)injection->size;
    close(fd);
    /* /proc/self has no descriptors once the main thread has exited. */
    snprintf(arguments->path, sizeof(arguments->path), "/proc/thread-self/fd/%d", (int)arguments->fd);
    filled = filled && pwrite(injection->memory, arguments->path, sizeof(arguments->path),
                              injection->arguments_at + ARGUMENTS_PATH) == sizeof(arguments->path);
    return filled ? 0 : -ENOMEM;
}

static void look_for_file(void *context, const struct mapping *mapping)
{
    struct injection *injection = context;

    injection->is_loaded |=
        mapping->device == injection->file.st_dev && mapping->inode == injection->file.st_ino;
}

/* The stub closes the file last. */
static int let_finish(struct injection *injection)
{
    struct stat now;
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/fd/%d", injection->tracee.tid, (int)injection->arguments.fd);
    tracee_release(&injection->tracee);
    while (stat(path, &now) == 0 && now.st_dev == injection->file.st_dev &&
           now.st_ino == injection->file.st_ino) {
        if (monotonic_ns() > injection->tracee.deadline)
            return -ETIMEDOUT;
        usleep(POLL_US);
    }
    return proc_visit_code(injection->pid, look_for_file, injection) == 0 ? 0 : -ESRCH;
}

static int run_loader_stub(struct injection *injection)
{
    if (pwrite(injection->memory, loader_stub_code, loader_stub_size(), injection->code) !=
        (ssize_t)loader_stub_size())
        return -EFAULT;
    injection->arguments_at =
        machine_send(&injection->tracee, injection->memory, injection->code, &injection->arguments);

    int error = injection->arguments_at ? run_to_stage(injection, STAGE_HAS_FILE) : -EFAULT;
    error = error ? error : fill_file(injection);
    error = error ? error : run_to_stage(injection, STAGE_DONE);
    return error || injection->arguments.stage == STAGE_DONE ? error : let_finish(injection);
}

static bool check_result(const struct injection *injection)
{
    char cause[256] = "dlopen failed";

    if (injection->function || injection->arguments.handle || injection->is_loaded)
        return true;
    if (injection->arguments.error &&
        pread(injection->memory, cause, sizeof(cause) - 1, injection->arguments.error) < 0)
        return explain(injection, -errno);
    return refuse(injection, PRINTABLE(cause), "It needs /proc and glibc 2.31 or later. " OTHER_WAYS);
}

static void *inject(void *context)
{
    struct injection *injection = context;
    int error = stop_at_safe_point(injection->pid, &injection->tracee);

    error = error ? error : run_loader_stub(injection);
    injection->succeeded = error ? explain(injection, error) : check_result(injection);
    tracee_release(&injection->tracee);
    return NULL;
}

static bool run_injection(pid_t pid, const char *bytes, size_t size, uint64_t function)
{
    struct injection injection = {pid,
                                  bytes,
                                  size,
                                  function,
                                  .arguments = {.blocked = UINT64_MAX, .name = "libbputraced-agent.so"},
                                  .tracee.deadline = monotonic_ns() + TIME_LIMIT_NS};
    pthread_t thread;

    /* In a thread, whose end lets go of a tracee even if that is not stopped. */
    if (prepare(&injection)) {
        int error = pthread_create(&thread, NULL, inject, &injection);

        if (error)
            explain(&injection, -error);
        else
            pthread_join(thread, NULL);
    }
    if (injection.memory >= 0)
        close(injection.memory);
    return injection.succeeded;
}

bool inject_library(pid_t pid, const char *bytes, size_t size)
{
    return run_injection(pid, bytes, size, 0);
}

bool inject_call(pid_t pid, uint64_t function)
{
    return run_injection(pid, "", 0, function);
}
