#include "capture/inject/wait.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

#include "capture/inject/machine.h"
#include "lib/system/proc.h"

/* What glibc's locks hold while somebody waits for them: malloc's and the loader's too. */
#define CONTENDED_LOCK 2

static enum fitness relative_sleep(void)
{
    return machine_resumes_sleeps ? FIT_MAY_MISS_A_SIGNAL : FIT_TIMEOUT_STARTS_OVER;
}

static enum fitness judge_futex(const uint64_t *arguments)
{
    int operation = (int)arguments[1] & FUTEX_CMD_MASK;

    if (operation == FUTEX_WAIT_BITSET)
        return FIT_UNNOTICED;
    if (operation != FUTEX_WAIT || (uint32_t)arguments[2] == CONTENDED_LOCK)
        return UNFIT;
    return arguments[3] ? relative_sleep() : FIT_UNNOTICED;
}

/* No write is here: a stop would make it return with only a part written. */
static enum fitness judge(int64_t number, const uint64_t *arguments)
{
    switch (number) {
#ifdef SYS_poll
    case SYS_pause:
    case SYS_select:
    case SYS_poll:
#endif
    case SYS_read:
    case SYS_readv:
    case SYS_accept:
    case SYS_accept4:
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid:
        return FIT_MAY_MISS_A_SIGNAL;
    case SYS_recvfrom:
    case SYS_recvmsg:
        return arguments[number == SYS_recvfrom ? 3 : 2] & MSG_WAITALL ? UNFIT : FIT_MAY_MISS_A_SIGNAL;
    case SYS_futex:
        return judge_futex(arguments);
    case SYS_clock_nanosleep:
        return arguments[1] & TIMER_ABSTIME ? FIT_MAY_MISS_A_SIGNAL : relative_sleep();
    case SYS_nanosleep:
        return relative_sleep();
    case SYS_restart_syscall:
        return machine_resumes_sleeps ? FIT_MAY_MISS_A_SIGNAL : UNFIT;
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case SYS_rt_sigtimedwait:
        return FIT_TIMEOUT_STARTS_OVER;
    default:
        return UNFIT;
    }
}

bool wait_is_known(int64_t number)
{
    return judge(number, (uint64_t[6]){0}) != UNFIT;
}

enum fitness wait_read(pid_t pid, pid_t tid, struct wait *wait)
{
    char text[256], *at = text;

    *wait = (struct wait){.number = -1};
    if (read_small_file(text, sizeof(text), "/proc/%d/task/%d/syscall", pid, tid) <= 0)
        return UNFIT;
    if (strcmp(text, "running") == 0)
        return FIT_IF_IN_OWN_CODE;
    wait->number = strtol(at, &at, 10);
    for (size_t i = 0; i < COUNT_OF(wait->arguments); i++)
        wait->arguments[i] = strtoull(at, &at, 16);
    wait->sp = strtoull(at, &at, 16);
    wait->pc = strtoull(at, &at, 16);
    /* Waiting for a disk is no sign of being idle. */
    return proc_state(tid) == 'S' ? judge(wait->number, wait->arguments) : UNFIT;
}
