#include "lib/system/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t original_mask;

static bool is_ignored(int number)
{
    struct sigaction action;

    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

int signals_catch(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&set, numbers[i]);
    /* Under nohup, a capture outlives its terminal. */
    if (!is_ignored(SIGHUP))
        sigaddset(&set, SIGHUP);
    /* If it were ignored, a child's status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &set, &original_mask);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool signals_take(int fd, struct caught_signal *caught)
{
    struct signalfd_siginfo info;

    if (read(fd, &info, sizeof(info)) != sizeof(info))
        return false;
    /* A terminal that hangs up signals only the leader of its session. */
    *caught = (struct caught_signal){info.ssi_signo, info.ssi_code == SI_KERNEL && info.ssi_signo != SIGHUP};
    return true;
}

void signals_restore(void)
{
    /* A shell starts background jobs with SIGINT ignored, and we stop the command with it. */
    signal(SIGINT, SIG_DFL);
    sigdelset(&original_mask, SIGINT);
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
}
