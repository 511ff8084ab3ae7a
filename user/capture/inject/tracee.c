#include "capture/inject/tracee.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/units.h"

#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)
#define INTERRUPT_STOP (SIGTRAP | PTRACE_EVENT_STOP << 8)
#define LONGEST_PAUSE_US 2000

/* The stop is not consumed, so a signal that caused it is still delivered if we die. */
static int await_stop(struct tracee *tracee, int *status)
{
    for (useconds_t pause = 10; monotonic_ns() < tracee->deadline; pause = MIN(pause * 2, LONGEST_PAUSE_US)) {
        siginfo_t info = {0};

        if (waitid(P_PID, tracee->tid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 ||
            (info.si_pid && info.si_code != CLD_TRAPPED))
            return -ESRCH;
        *status = info.si_status;
        if (info.si_pid)
            return 0;
        usleep(pause);
    }
    return -ETIMEDOUT;
}

/* Signals that come first are passed on. */
static int run_until(struct tracee *tracee, enum __ptrace_request resume, int wanted)
{
    int status, error;

    while ((error = await_stop(tracee, &status)) == 0 && status != wanted) {
        bool is_event = status >> 8 == PTRACE_EVENT_STOP;

        if (is_event && status != INTERRUPT_STOP)
            return -EINTR;
        ptrace(resume, tracee->tid, NULL, (long)(is_event ? 0 : status));
        if (wanted == INTERRUPT_STOP) /* any stop uses up the request */
            ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
    }
    return error;
}

int tracee_stop(struct tracee *tracee)
{
    if (ptrace(PTRACE_SEIZE, tracee->tid, NULL, PTRACE_O_TRACESYSGOOD) != 0 ||
        ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) != 0)
        return -errno;
    return run_until(tracee, PTRACE_CONT, INTERRUPT_STOP);
}

int tracee_run_to_system_call(struct tracee *tracee)
{
    if (ptrace(PTRACE_SYSCALL, tracee->tid, NULL, NULL) != 0)
        return -errno;
    return run_until(tracee, PTRACE_SYSCALL, SYSTEM_CALL_STOP);
}

void tracee_release(const struct tracee *tracee)
{
    ptrace(PTRACE_DETACH, tracee->tid, NULL, NULL);
}

bool tracee_get(const struct tracee *tracee, int set, void *registers, size_t size)
{
    return ptrace(PTRACE_GETREGSET, tracee->tid, (long)set, &(struct iovec){registers, size}) == 0;
}

bool tracee_set(const struct tracee *tracee, int set, void *registers, size_t size)
{
    return ptrace(PTRACE_SETREGSET, tracee->tid, (long)set, &(struct iovec){registers, size}) == 0;
}
