/* Stops a command with all that it started, or lets it run to its end. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/system/child.h"
#include "lib/system/descendants.h"

/* A launcher gets this long to stop its children in its own way. */
#define GRACE_NS (2 * NS_PER_S)
#define SAY_WAITING_NS (3 * NS_PER_S)
#define LAUNCHER_PATIENCE_NS (10 * NS_PER_S)
#define GIVE_UP_NS (15 * NS_PER_S)
#define POLL_MS 250

static descendant_array list_alive(struct child *child)
{
    return descendants_list(child_has_ended(child) ? 0 : child->pid);
}

static bool contains(const pid_array *pids, pid_t pid)
{
    array_for_each(other, pids) {
        if (*other == pid)
            return true;
    }
    return false;
}

/* The terminal has already signalled our own process group. */
static void interrupt(struct child *child, bool from_terminal)
{
    descendant_array alive = list_alive(child);

    child->is_stopping = true;
    array_for_each(process, &alive) {
        if (from_terminal && process->group != getpgrp())
            continue;
        if (!from_terminal)
            kill(process->pid, SIGINT);
        *array_append(&child->interrupted) = process->pid;
    }
    free(alive.items);
}

void child_forward(struct child *child, const struct caught_signal *caught)
{
    bool ended = child_has_ended(child);

    if (!child->pid || caught->number == SIGCHLD || sigismember(&child->kept_signals, caught->number))
        return;
    if (signal_means_stop(caught->number))
        interrupt(child, caught->from_terminal);
    else if (!ended)
        kill(child->pid, caught->number);
}

static void forward_signals(struct child *child, int signal_fd, int timeout_ms)
{
    struct caught_signal caught;

    poll(&(struct pollfd){signal_fd, POLLIN, 0}, 1, timeout_ms);
    while (signals_take(signal_fd, &caught))
        child_forward(child, &caught);
}

static bool ignores_interrupt(pid_t pid)
{
    static const char key[] = "\nSigIgn:";
    char text[8192];

    read_small_file(text, sizeof(text), "/proc/%d/status", pid);

    const char *line = strstr(text, key);
    return line && (strtoull(line + strlen(key), NULL, 16) >> (SIGINT - 1) & 1);
}

static void say_about(pid_t pid, const char *before, const char *after)
{
    char name[COMM_SIZE];

    proc_name(pid, name);
    say("%s%s (pid %d) %s", before, PRINTABLE(name), pid, after);
}

/* While a launcher that got SIGINT runs, it may pass that on, and a second one would cut a clean exit short.
 */
static void signal_the_rest(struct child *child, const descendant_array *alive, pid_array *terminated,
                            bool is_late)
{
    pid_array missed = {0};

    array_for_each(process, alive) {
        if (contains(terminated, process->pid))
            continue;
        if ((is_late || ignores_interrupt(process->root)) && ignores_interrupt(process->pid)) {
            say_about(process->pid, "", "ignores SIGINT, so it gets SIGTERM.");
            kill(process->pid, SIGTERM);
            *array_append(terminated) = process->pid;
        } else if (!contains(&child->interrupted, process->root) &&
                   !contains(&child->interrupted, process->pid)) {
            *array_append(&missed) = process->pid;
        }
    }
    array_for_each(pid, &missed) {
        kill(*pid, SIGINT);
        *array_append(&child->interrupted) = *pid;
    }
    free(missed.items);
}

void child_stop(struct child *child, int signal_fd)
{
    pid_array terminated = {0};
    bool has_said = false;

    forward_signals(child, signal_fd, 0);
    if (!child->is_stopping)
        interrupt(child, false);

    /* Writing the results may have taken long, so the times count from here. */
    uint64_t began = monotonic_ns();
    for (bool waits = true; waits; forward_signals(child, signal_fd, waits ? POLL_MS : 0)) {
        descendant_array alive = list_alive(child);
        uint64_t waited = monotonic_ns() - began;

        waits = alive.count && waited < GIVE_UP_NS;
        array_for_each(process, &alive) {
            if (!waits)
                say_about(process->pid, "", "did not stop, and is still running.");
            else if (waited >= SAY_WAITING_NS && !has_said)
                say_about(process->pid, "waiting for ", "to end.");
        }
        has_said = waited >= SAY_WAITING_NS;
        if (waits && waited >= GRACE_NS)
            signal_the_rest(child, &alive, &terminated, waited >= LAUNCHER_PATIENCE_NS);
        free(alive.items);
    }
    free(terminated.items);
    free(child->interrupted.items);
    child->interrupted = (pid_array){0};
}

/* With a deadline, a launcher's children must be stopped then too. */
static bool is_running(struct child *child, uint64_t deadline)
{
    if (!child_has_ended(child))
        return true;

    descendant_array alive = deadline ? list_alive(child) : (descendant_array){0};
    free(alive.items);
    return alive.count > 0;
}

void child_let_run(struct child *child, int signal_fd, uint64_t deadline)
{
    bool has_said = false;

    for (forward_signals(child, signal_fd, 0); !child->is_stopping; has_said = true) {
        uint64_t left = deadline ? elapsed(monotonic_ns(), deadline) : UINT64_MAX;

        if (!is_running(child, deadline))
            return;
        if (!left)
            break;
        if (!has_said)
            say("tracing has stopped, but %s keeps running. Ctrl-C stops it.", PRINTABLE(child->name));
        forward_signals(child, signal_fd, MIN(left / NS_PER_MS + 1, INT32_MAX));
    }
    child_stop(child, signal_fd);
}
