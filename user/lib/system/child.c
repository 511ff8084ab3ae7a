#include "lib/system/child.h"

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/system/descendants.h"
#include "lib/system/ros.h"

#define GROUP_LIMIT 256

/* A launcher gets this long to stop its children in its own way. */
#define GRACE_NS (2 * NS_PER_S)
#define SAY_WAITING_NS (3 * NS_PER_S)
#define LAUNCHER_TIMEOUT_NS (10 * NS_PER_S)
#define GIVE_UP_NS (15 * NS_PER_S)
#define POLL_MS 250

struct account {
    uid_t uid;
    gid_t groups[GROUP_LIMIT]; /* the main one first */
    size_t group_count;
    char name[256], home[PATH_MAX];
};

/* Boards give access to the BPU through a group. */
static void add_groups(struct account *account)
{
    FILE *file = fopen("/etc/group", "re");

    for (const struct group *group; file && (group = fgetgrent(file));) {
        for (char **member = group->gr_mem; *member && account->group_count < GROUP_LIMIT; member++) {
            if (strcmp(*member, account->name) == 0)
                account->groups[account->group_count++] = group->gr_gid;
        }
    }
    if (file)
        fclose(file);
}

/* A static binary has no NSS, so this reads the files. */
static bool find_account(const char *user, struct account *account)
{
    FILE *file = fopen("/etc/passwd", "re");
    int64_t number;
    bool numeric = parse_integer(user, 0, UINT32_MAX - 1, &number), found = numeric;

    *account = (struct account){.uid = number, .groups = {number}, .group_count = 1};
    for (const struct passwd *entry; file && !account->name[0] && (entry = fgetpwent(file));) {
        if (numeric ? entry->pw_uid != number : strcmp(entry->pw_name, user) != 0)
            continue;
        account->uid = entry->pw_uid;
        account->groups[0] = entry->pw_gid;
        snprintf(account->name, sizeof(account->name), "%s", entry->pw_name);
        snprintf(account->home, sizeof(account->home), "%s", entry->pw_dir);
        add_groups(account);
        found = true;
    }
    if (file)
        fclose(file);
    return found;
}

static bool become(const struct account *account)
{
    if (account->name[0]) {
        setenv("HOME", account->home, true);
        setenv("USER", account->name, true);
        setenv("LOGNAME", account->name, true);
    }
    return account->uid == geteuid() || (setgroups(account->group_count, account->groups) == 0 &&
                                         setgid(account->groups[0]) == 0 && setuid(account->uid) == 0);
}

/* The gate closes on exec; an errno comes back through it otherwise. */
static _Noreturn void run_when_told(int gate, const struct child_options *options,
                                    const struct account *account, char *marker)
{
    char go;

    if (read(gate, &go, 1) != 1)
        _exit(EXIT_FAILURE);
    signals_restore();
    if (options->output_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    for (char **variable = options->extra_variables; variable && *variable; variable++)
        putenv(*variable);
    if (marker)
        putenv(marker);
    if (!options->user || become(account))
        execvp(options->argv[0], options->argv);

    int error = errno;
    send(gate, &error, sizeof(error), MSG_NOSIGNAL);
    _exit(EXIT_FAILURE);
}

bool child_prepare(struct child *child, const struct child_options *options)
{
    struct account account;
    int gates[2];

    *child = (struct child){.name = options->argv[0], .gate = -1, .ended = true};
    if (options->user && !find_account(options->user, &account)) {
        say("there is no user %s in /etc/passwd. Give --user a number instead.", PRINTABLE(options->user));
        return false;
    }

    char *marker = descendants_adopt();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gates) != 0 || (child->pid = fork()) < 0) {
        say("cannot start a process: %m.");
        return false;
    }
    if (child->pid == 0) {
        close(gates[0]);
        run_when_told(gates[1], options, &account, marker);
    }
    close(gates[1]);
    child->gate = gates[0];
    child->ended = false;
    return true;
}

static void close_gate(struct child *child)
{
    if (child->gate >= 0)
        close(child->gate);
    child->gate = -1;
}

bool child_run(struct child *child)
{
    int error = 0;

    if (send(child->gate, "", 1, MSG_NOSIGNAL) != 1 || read(child->gate, &error, sizeof(error)) < 0)
        error = errno;
    close_gate(child);
    if (!ros_explain_environment(child->name) && error)
        say("cannot run %s: %s.\n  Check its path and rights; a program in this folder needs ./ before its "
            "name.",
            PRINTABLE(child->name), strerror(error));
    return !error;
}

/* It reaps the orphans that we adopted too. */
bool child_has_ended(struct child *child)
{
    int status;

    for (pid_t pid; child->pid > 0 && (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid == child->pid && !child->ended) {
            child->ended = true;
            child->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        }
    }
    return child->ended;
}

void child_cancel(struct child *child)
{
    if (child->gate < 0)
        return;
    close_gate(child);
    if (!child->ended)
        waitpid(child->pid, NULL, 0);
    child->ended = true;
}

char *find_program(const char *name)
{
    const char *folders = getenv("PATH");

    if (strchr(name, '/'))
        return copy_text(name);
    for (const char *folder = folders; folder && *folder; folder += *folder == ':') {
        int length = strcspn(folder, ":");
        char *path = format_text("%.*s/%s", length, folder, name);

        if (access(path, X_OK) == 0)
            return path;
        free(path);
        folder += length;
    }
    return NULL;
}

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

/* A launcher may pass its SIGINT on, so its children get none from us: two would cut a clean exit short. */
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
            signal_the_rest(child, &alive, &terminated, waited >= LAUNCHER_TIMEOUT_NS);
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
