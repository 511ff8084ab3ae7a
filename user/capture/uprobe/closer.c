#include "capture/uprobe/closer.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/uprobe/programs.h"
#include "capture/uprobe/tracefs.h"
#include "lib/perf/events.h"
#include "lib/system/descendants.h"
#include "lib/system/message.h"
#include "lib/system/proc.h"

#define STOP_WAIT_MS 600
#define SERVICE_STOP_WAIT_MS 60000
#define RETRY_MS 50
/* A tracer that is stopped while it attaches must not make us wait for ever. */
#define RETRY_LIMIT 200

struct anchor {
    int event, fd;
};

struct closer {
    ARRAY(struct anchor) held, released;
    bool is_connected;
};

static int channel = -1;
static pid_t helper;
static bool has_started;

static void release(struct closer *closer, int event)
{
    struct anchor found = {event, -1};

    array_for_each(anchor, &closer->held) {
        if (anchor->event == event) {
            found = *anchor;
            *anchor = closer->held.items[--closer->held.count];
            break;
        }
    }
    *array_append(&closer->released) = found;
}

/* A message is an event's number: positive to hold it, negative to release it. */
static void receive_all(struct closer *closer, int timeout_ms)
{
    struct pollfd input = {closer->is_connected ? channel : -1, POLLIN, 0};

    for (int event, fd; poll(&input, 1, timeout_ms) > 0; timeout_ms = 0) {
        if (message_receive(channel, &(struct iovec){&event, sizeof(event)}, 1, &fd) <= 0) {
            closer->is_connected = false;
            return;
        }
        if (event > 0)
            *array_append(&closer->held) = (struct anchor){event, fd};
        else
            release(closer, -event);
    }
}

/*
 * Before Linux 5.4 each probe is an event, so this takes seconds. /sys/kernel/rcu_expedited would shorten
 * that, but it interrupts real-time threads on every CPU, and it would stay set if we were killed.
 */
static void remove_released(struct closer *closer)
{
    while (closer->released.count > 0) {
        for (int tries = 0; tries < RETRY_LIMIT && tracefs_is_claimed(); tries++)
            receive_all(closer, RETRY_MS);

        struct anchor anchor = closer->released.items[--closer->released.count];
        if (anchor.fd >= 0)
            close(anchor.fd);
        tracefs_remove_event(anchor.event);
        receive_all(closer, 0);
    }
}

/* A killed tracer closes its descriptors in no set order, and ours must be the last. */
static void clean_up_after(struct closer *closer, pid_t tracer)
{
    while (proc_live_thread(tracer))
        receive_all(closer, RETRY_MS);
    while (closer->held.count > 0)
        release(closer, closer->held.items[0].event);
    remove_released(closer);
    tracefs_end();
    tracefs_remove_stale_events();
}

/* It keeps neither the terminal, nor a pipe whose reader waits for the end, nor a folder. */
static void become_daemon(void)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "bputraced-close");
    (void)!chdir("/");
    raise_descriptor_limit();
    channel = dup2(channel, 0);
    tracefs_keep_only_descriptors(1);
}

static __attribute__((noreturn)) void serve(pid_t tracer)
{
    struct closer closer = {.is_connected = true};
    pid_t self = getpid();

    become_daemon();
    send(channel, &self, sizeof(self), MSG_NOSIGNAL);
    /* A machine's first perf event on a thread waits for a grace period. Here that delays no probe. */
    perf_event_open(&(struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY},
                    self, EVERY_CPU);
    while (closer.is_connected) {
        receive_all(&closer, -1);
        remove_released(&closer);
    }
    if (closer.held.count > 0)
        clean_up_after(&closer, tracer);
    _exit(0);
}

static void hang_up(void)
{
    close(channel);
    channel = -1;
    helper = 0;
}

void closer_start(void)
{
    pid_t tracer = getpid();
    int ends[2];

    /* The end of a container kills every process in it. */
    if (channel >= 0 || is_in_pid_namespace() ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;

    /* It is no child of ours, so that it does not pass for a process of the command. */
    pid_t parent = fork();
    channel = ends[parent == 0];
    close(ends[parent != 0]);
    if (parent == 0 && fork() == 0)
        serve(tracer);
    if (parent == 0)
        _exit(0);
    if (parent > 0)
        waitpid(parent, NULL, 0);
    has_started = recv(channel, &helper, sizeof(helper), 0) == sizeof(helper);
    if (has_started)
        descendants_exclude(helper, true); /* we get it back if we adopt orphans already */
    else
        hang_up();
}

void closer_stop(void)
{
    bool was_lost = has_started && channel < 0;

    has_started = false;
    tracefs_end();
    if (was_lost)
        tracefs_remove_stale_events();
    if (channel < 0)
        return;
    shutdown(channel, SHUT_WR);
    /* systemd kills what a service leaves behind. */
    poll(&(struct pollfd){channel, POLLIN, 0}, 1, getppid() == 1 ? SERVICE_STOP_WAIT_MS : STOP_WAIT_MS);
    descendants_exclude(helper, false);
    hang_up();
}

pid_t closer_pid(void)
{
    return helper;
}

static void send_event(int event, int fd)
{
    if (channel >= 0 && !message_send(channel, &(struct iovec){&event, sizeof(event)}, 1, fd))
        hang_up();
}

void closer_hold(int event, int anchor)
{
    send_event(event, anchor);
}

void closer_release(int event)
{
    send_event(-event, -1);
}
