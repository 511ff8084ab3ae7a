#include "lib/system/reader.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/system/message.h"
#include "lib/system/proc.h"

#define SILENCE_LIMIT_MS 2000
/* For a file that sends its bytes very slowly. It is well below the service's watchdog. */
#define CALL_LIMIT_NS (20 * NS_PER_S)
#define RETRY_AFTER_NS (60 * NS_PER_S)
#define STALL_LIMIT 32
#define PIECE_SIZE (32 << 10)

struct stall {
    enum resource resource;
    long id;
    pid_t helper; /* 0 once it has ended */
    uint64_t retry_at;
};

/* Both processes map this. */
struct stall_table {
    struct stall touching, stalls[STALL_LIMIT];
    size_t stall_count;
};

struct reader_message {
    int (*job)(void *data, int *fd); /* the helper is a fork, so the address holds there */
    int result;
    int is_output;
};

static struct stall_table *shared;
static pid_t helper;
static int channel = -1;
static bool works_directly;
static FILE *direct_output;

static bool send_message(struct reader_message header, const void *data, size_t size, int fd)
{
    struct iovec parts[] = {{&header, sizeof(header)}, {(void *)data, size}};

    return message_send(channel, parts, COUNT_OF(parts), fd);
}

/* Returns the size of the data; negative if the other process has gone. */
static ssize_t receive_message(struct reader_message *header, void *data, size_t size, int *fd)
{
    struct iovec parts[] = {{header, sizeof(*header)}, {data, size}};
    ssize_t got = message_receive(channel, parts, COUNT_OF(parts), fd);

    if (*fd == -EMFILE) {
        header->result = -EMFILE;
        *fd = -1;
    }
    return got - (ssize_t)sizeof(*header);
}

bool reader_may_touch(enum resource resource, long id)
{
    for (size_t i = 0; i < shared->stall_count; i++) {
        if (shared->stalls[i].resource == resource && shared->stalls[i].id == id)
            return false;
    }
    shared->touching = (struct stall){.resource = resource, .id = id};
    return true;
}

static bool send_output(const char *piece, size_t size)
{
    if (works_directly)
        return fwrite(piece, 1, size, direct_output) == size;
    return send_message((struct reader_message){.is_output = true}, piece, size, -1);
}

int reader_copy(int fd, uint64_t limit)
{
    char piece[PIECE_SIZE];
    uint64_t done = 0;
    ssize_t size = 0;

    while (done < limit && (size = read(fd, piece, MIN(sizeof(piece), limit - done))) > 0 &&
           send_output(piece, size))
        done += size;
    return size < 0 && !done ? -errno : 0;
}

static __attribute__((noreturn)) void serve(void)
{
    char data[READER_DATA_LIMIT] __attribute__((aligned));
    struct reader_message header;
    sigset_t all;
    int fd;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "bputraced-read");
    /* If it gets stuck, it must not hold our probes, or a pipe whose reader waits for the end. */
    channel = dup2(channel, 0);
    closefrom(1);
    for (ssize_t size; (size = receive_message(&header, data, sizeof(data), &fd)) >= 0;) {
        header.result = header.job(data, &fd);
        send_message(header, data, size, fd);
        if (fd >= 0)
            close(fd);
    }
    _exit(0);
}

static void hang_up(void)
{
    close(channel);
    channel = -1;
}

/* Between calls the helper waits only for us, so it ends at once. */
static void stop_helper(void)
{
    /* If it is no running child of this process, its pid may be another's by now. */
    if (channel < 0 || waitpid(helper, NULL, WNOHANG) != 0)
        return;
    kill(helper, SIGKILL);
    hang_up();
    waitpid(helper, NULL, 0);
}

static int start_helper(void)
{
    int ends[2];

    if (!shared) {
        void *memory = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

        if (memory == MAP_FAILED)
            return -errno;
        shared = memory;
        atexit(stop_helper);
    }
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;
    helper = fork();

    int error = helper < 0 ? -errno : 0;
    channel = ends[helper == 0];
    close(ends[helper != 0]);
    if (helper == 0)
        serve();
    if (error)
        hang_up();
    return error;
}

/* A stall counts until its helper has ended, so that one resource cannot block a second helper. */
static void expire_stalls(void)
{
    size_t kept = 0;

    for (struct stall *stall = shared->stalls; stall < shared->stalls + shared->stall_count; stall++) {
        if (stall->helper && waitpid(stall->helper, NULL, WNOHANG) != 0)
            stall->helper = 0;
        if (stall->helper || monotonic_ns() < stall->retry_at)
            shared->stalls[kept++] = *stall;
    }
    shared->stall_count = kept;
}

bool reader_is_helper(pid_t pid)
{
    for (size_t i = 0; shared && i < shared->stall_count; i++) {
        if (shared->stalls[i].helper == pid)
            return true;
    }
    return channel >= 0 && pid == helper;
}

static int give_up(const char *subject)
{
    struct stall *stall = &shared->stalls[shared->stall_count++];

    kill(helper, SIGKILL);
    hang_up();
    *stall = shared->touching;
    stall->helper = helper;
    stall->retry_at = monotonic_ns() + RETRY_AFTER_NS;
    say("gave up reading %s: the read did not finish in time.\n"
        "  %s is skipped for a minute or more, so tasks or names can be missing.\n"
        "  Check the FUSE and network file systems in use:  findmnt",
        PRINTABLE(subject), stall->resource == RESOURCE_MOUNT ? "Its whole file system" : "It");
    return -ETIMEDOUT;
}

/* A helper that only lacks a CPU, or was stopped together with us, has not stalled. */
static bool await_message(uint64_t deadline)
{
    int ready;

    do
        ready = poll(&(struct pollfd){channel, POLLIN, 0}, 1, SILENCE_LIMIT_MS);
    while (ready <= 0 && (ready < 0 || proc_state(helper) == 'R') && monotonic_ns() < deadline);
    return ready > 0 || poll(&(struct pollfd){channel, POLLIN, 0}, 1, 0) > 0;
}

static int lose_helper(void)
{
    hang_up();
    waitpid(helper, NULL, WNOHANG);
    return -EPIPE;
}

static int exchange(const struct reader_call *call, int *fd)
{
    uint64_t deadline = monotonic_ns() + CALL_LIMIT_NS;
    char piece[PIECE_SIZE];
    struct reader_message header;

    if (!send_message((struct reader_message){.job = call->job}, call->data, call->size, call->fd))
        return lose_helper();
    while (await_message(deadline)) {
        ssize_t size = receive_message(&header, piece, sizeof(piece), fd);

        if (size < 0)
            return lose_helper();
        if (!header.is_output) {
            memcpy(call->data, piece, call->size);
            return header.result;
        }
        fwrite(piece, 1, size, call->output);
        if (monotonic_ns() > deadline)
            break;
    }
    return give_up(call->subject);
}

static int prepare(void)
{
    static bool said;

    if (shared)
        expire_stalls();

    int error = shared && shared->stall_count == STALL_LIMIT ? -ETIMEDOUT : channel < 0 ? start_helper() : 0;
    if (error && !said)
        say("cannot start a helper to read other processes: %s. Tasks or names can be missing.",
            error == -ETIMEDOUT ? "too many reads have stalled" : strerror(-error));
    said = error;
    return error;
}

void reader_work_directly(void)
{
    static struct stall_table own;

    if (shared)
        own = *shared;
    shared = &own;
    channel = -1;
    works_directly = true;
}

static int run_directly(const struct reader_call *call, int *fd)
{
    *fd = call->fd < 0 ? -1 : dup(call->fd);
    direct_output = call->output;
    return call->job(call->data, fd);
}

static int run_in_helper(const struct reader_call *call, int *fd)
{
    int result = prepare();

    result = result ? result : exchange(call, fd);
    /* Someone ended the helper while it was idle. */
    if (result == -EPIPE && (!call->output || ftell(call->output) == 0) && prepare() == 0)
        result = exchange(call, fd);
    return result;
}

int reader_run(const struct reader_call *call, int *opened)
{
    int fd = -1, result = works_directly ? run_directly(call, &fd) : run_in_helper(call, &fd);

    if (fd >= 0 && (!opened || result < 0)) {
        close(fd);
        fd = -1;
    }
    if (opened)
        *opened = fd;
    return result;
}
