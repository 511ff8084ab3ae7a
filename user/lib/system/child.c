#include "lib/system/child.h"

#include <errno.h>
#include <grp.h>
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

#define GROUP_LIMIT 256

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
    if (error)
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
