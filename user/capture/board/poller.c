#include "capture/board/poller.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/system/descendants.h"
#include "lib/system/proc.h"

#define BLOCKED_AFTER_NS NS_PER_S
#define CHECK_EVERY_MS 50
#define EXIT_WAIT_MS 20

/* During a round, the parent touches only the two atomic members. */
struct poller_memory {
    struct poll_result result;
    _Atomic size_t reading;         /* the sensor's index */
    _Atomic uint64_t reading_since; /* 0 between reads */
};

struct poller {
    struct poller_memory *shared;
    pid_t child; /* or 0 */
    int socket;  /* a byte each way starts and ends a round */
    bool in_round;
};

static void read_sensors(struct poller_memory *shared, bool of_bpu)
{
    struct board_sensors *sensors = &shared->result.sensors;

    for (size_t i = 0; i < sensors->count; i++) {
        struct board_sensor *sensor = &sensors->items[i];
        uint64_t now = monotonic_ns();

        if ((sensor->kind == SYSFS_BPU_TEMPERATURE) != of_bpu || sensor->blocked_reader ||
            now < sensor->retry_at)
            continue;
        shared->reading = i;
        shared->reading_since = now;
        board_sensor_read(sensor);
        shared->reading_since = 0;
    }
}

/* How many sensors of a kind were just read with a value of at least `least`. */
static size_t count_fresh(const struct board_sensors *sensors, enum board_sensor_kind kind, int64_t least)
{
    size_t count = 0;

    for (const struct board_sensor *sensor = sensors->items; sensor < sensors->items + sensors->count;
         sensor++)
        count += sensor->kind == kind && sensor->is_fresh && sensor->thousandths >= least;
    return count;
}

/* The driver's load alone is no proof: it is a mean, and stays above 0 after the power has gone. */
static bool bpu_works(const struct poll_result *result)
{
    const struct board_sensors *sensors = &result->sensors;

    if (count_fresh(sensors, SYSFS_BPU_POWER, 0) == 0)
        return result->request.saw_bpu_work;
    return count_fresh(sensors, SYSFS_BPU_POWER, 1) > 0 &&
           (result->request.saw_bpu_work || count_fresh(sensors, SYSFS_BPU_LOAD, 1) > 0);
}

/* Returns 1, 0 or a negative errno. Unlike stat(), readlink() never waits for the file's own file system. */
static int has_device_open(pid_t thread)
{
    pid_array fds = {0};
    int result = proc_list_descriptors(thread, &fds) ? 0 : -errno;

    for (size_t i = 0; i < fds.count && result == 0; i++) {
        char path[48], target[16] = "";

        snprintf(path, sizeof(path), "/proc/%d/fd/%d", thread, fds.items[i]);
        if (readlink(path, target, sizeof(target) - 1) < 0 && errno != ENOENT)
            result = -errno;
        else
            result = text_starts_with(target, "/dev/bpu");
    }
    free(fds.items);
    return result;
}

/*
 * It looks at every descriptor of every process, so it is called rarely. The driver's own list, `users`, can
 * panic the kernel when it is read.
 */
static void find_device_users(struct device_users *users)
{
    pid_array pids = {0};

    *users = (struct device_users){0};
    proc_list_processes(&pids);
    array_for_each(pid, &pids) {
        pid_t thread = proc_live_thread(*pid);
        int result = thread ? has_device_open(thread) : 0;

        /* The folder of a process that is ending belongs to root. */
        if (result == -EACCES && proc_live_thread(*pid))
            users->was_denied = true;
        if (result > 0 && users->count < DEVICE_USER_LIMIT)
            users->pids[users->count++] = *pid;
    }
    free(pids.items);
}

static void do_round(struct poller_memory *shared)
{
    struct poll_result *result = &shared->result;

    if (result->request.finds_sensors)
        board_sensors_find(&result->sensors);
    for (size_t i = 0; i < result->sensors.count; i++)
        result->sensors.items[i].is_fresh = false;
    read_sensors(shared, false);
    if (bpu_works(result))
        read_sensors(shared, true);
    result->request.finds_users &= count_fresh(&result->sensors, SYSFS_BPU_LOAD, 0) > 0;
    if (result->request.finds_users)
        find_device_users(&result->users);
}

/* It keeps no other descriptor, so that no pipe or probe stays open if it blocks. */
static _Noreturn void serve(struct poller_memory *shared, int socket)
{
    sigset_t all;
    char byte;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "board-poller");
    dup2(socket, 0);
    closefrom(1);
    while (read(0, &byte, 1) == 1) {
        do_round(shared);
        send(0, &byte, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

static bool start_child(struct poller *poller)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    poller->shared->reading_since = 0;

    pid_t child = fork();
    if (child == 0)
        serve(poller->shared, ends[1]);
    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return false;
    }
    descendants_exclude(child, true);
    poller->child = child;
    poller->socket = ends[0];
    return true;
}

static bool has_ended(pid_t child)
{
    bool ended = waitpid(child, NULL, WNOHANG) != 0;

    descendants_exclude(child, !ended);
    return ended;
}

static pid_t kill_child(struct poller *poller)
{
    pid_t child = poller->child;

    /* Once it has been reaped, its pid may be another process's. */
    if (!has_ended(child))
        kill(child, SIGKILL);
    close(poller->socket);
    poller->child = 0;
    poller->in_round = false;
    return child;
}

static void stop_child(struct poller *poller)
{
    pid_t child = kill_child(poller);

    for (int waited = 0; waited < EXIT_WAIT_MS && !has_ended(child); waited++)
        poll(NULL, 0, 1);
}

struct poller *poller_new(void)
{
    void *shared =
        mmap(NULL, sizeof(struct poller_memory), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (shared == MAP_FAILED)
        return NULL;

    struct poller *poller = allocate(sizeof(*poller));
    poller->shared = shared;
    return poller;
}

void poller_free(struct poller *poller)
{
    if (!poller)
        return;
    if (poller->child)
        stop_child(poller);
    munmap(poller->shared, sizeof(*poller->shared));
    free(poller);
}

bool poller_start(struct poller *poller, struct poll_request request)
{
    struct board_sensors *sensors = &poller->shared->result.sensors;

    if (poller->in_round || (!poller->child && !start_child(poller)))
        return false;
    for (struct board_sensor *sensor = sensors->items; sensor < sensors->items + sensors->count; sensor++) {
        if (sensor->blocked_reader && has_ended(sensor->blocked_reader))
            sensor->blocked_reader = 0;
    }
    poller->shared->result.request = request;
    send(poller->socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    poller->in_round = true;
    return true;
}

/* A new child does the round again, without the file that blocks. */
static void replace_if_blocked(struct poller *poller)
{
    struct poller_memory *shared = poller->shared;
    uint64_t since = shared->reading_since, now = monotonic_ns();
    struct board_sensor *sensor = &shared->result.sensors.items[shared->reading];

    if (!since || elapsed(since, now) < BLOCKED_AFTER_NS || since != shared->reading_since)
        return;
    sensor->blocked_reader = kill_child(poller);
    if (sensor->error != ETIME)
        say("warning: reading %s took more than 1 s. We go on without it, and try again later.",
            PRINTABLE(sensor->path));
    sensor->error = ETIME;
    /* Each try holds up the other files, so it gets the longest pause at once. */
    sensor->bad_reads = BOARD_SENSOR_MOST_BAD_READS;
    board_sensor_back_off(sensor, now);
    poller_start(poller, shared->result.request);
}

const struct poll_result *poller_collect(struct poller *poller, uint64_t wait_ns)
{
    uint64_t deadline = monotonic_ns() + wait_ns;
    char byte;

    while (poller->in_round) {
        ssize_t length = recv(poller->socket, &byte, 1, MSG_DONTWAIT);

        if (length == 1) {
            poller->in_round = false;
            return &poller->shared->result;
        }
        if (length == 0 || errno != EAGAIN)
            stop_child(poller);
        else
            replace_if_blocked(poller);
        if (!poller->in_round || monotonic_ns() >= deadline)
            break;
        poll(&(struct pollfd){poller->socket, POLLIN, 0}, 1, CHECK_EVERY_MS);
    }
    return NULL;
}
