#include "lib/python/poller.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "lib/base/units.h"

/* With many threads or deep stacks, we read less often rather than use more than a fifth of a CPU. */
#define PAUSE_TIMES_WORK 4
/* Waking up is most of our cost. So once no thread has waited for the GIL for a while, we look less often. */
#define QUIET_AFTER_NS (250 * NS_PER_MS)
#define QUIET_PERIOD_NS (NS_PER_S / 23)
/* If we got a CPU only when the program sleeps, we would never see it run. */
#define NICE (-10)

struct polled_process {
    struct python_request request;
    struct python_process *process;
    uint64_t due;
    uint64_t gil_wait_seen_at;
};

struct python_poller {
    FILE *replies;
    struct table processes; /* by watch */
    uint64_t watch;         /* the one that is being read */
    uint64_t due;           /* the earliest of all */
};

static void send_reading(void *context, const struct python_reading *reading)
{
    struct python_poller *poller = context;
    struct python_reply reply = {.watch = poller->watch, .size = python_reading_size(reading)};

    fwrite(&reply, sizeof(reply), 1, poller->replies);
    fwrite(reading, reply.size, 1, poller->replies);
}

static void take_request(struct python_poller *poller, const struct python_request *request)
{
    struct polled_process *polled = table_remove(&poller->processes, 0, request->watch);
    struct python_reply reply = {.watch = request->watch};

    if (polled)
        python_process_close(polled->process);
    free(polled);
    if (!request->pid)
        return;

    struct python_process *process = python_process_open(request->pid, &request->interpreter, &reply.error);
    if (!process) {
        fwrite(&reply, sizeof(reply), 1, poller->replies);
        return;
    }
    polled = allocate(sizeof(*polled));
    *polled = (struct polled_process){.request = *request, .process = process};
    table_put(&poller->processes, 0, request->watch, polled);
}

/*
 * Processes with the same period share one wake-up. For a profile on the CPU, it comes at a scattered point
 * of each period: at a fixed one, a loop that keeps step with us would always be read at the same line.
 */
static uint64_t next_due(const struct polled_process *polled, uint64_t now)
{
    enum python_detail detail = polled->request.detail;
    bool is_quiet = detail == PYTHON_GIL_WAITS && elapsed(polled->gil_wait_seen_at, now) > QUIET_AFTER_NS;
    uint64_t period = is_quiet ? QUIET_PERIOD_NS : polled->request.period_ns;
    uint64_t start = (now / period + 1) * period;
    unsigned seed = start / period * 2654435761U;

    return start + (detail == PYTHON_RUNNING_STACKS ? rand_r(&seed) % period : 0);
}

static bool read_if_due(void *context, uint64_t group, uint64_t watch, void *value)
{
    struct python_poller *poller = context;
    struct polled_process *polled = value;
    uint64_t now = monotonic_ns();

    (void)group;
    if (now >= polled->due) {
        poller->watch = watch;
        if (python_process_read(polled->process, polled->request.detail, 0, send_reading, poller))
            polled->gil_wait_seen_at = now;
        polled->due = next_due(polled, now);
    }
    poller->due = MIN(poller->due, polled->due);
    return false;
}

static uint64_t own_cpu_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* If it gets stuck, it must not hold our probes, or a pipe whose reader waits for the end. */
static FILE *keep_only(int requests, int replies)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    dup2(requests, 0);
    dup2(replies, 1);
    closefrom(2);
    return fdopen(1, "w");
}

void python_poller_serve(int requests, int replies)
{
    struct python_poller poller = {.replies = keep_only(requests, replies)};
    struct python_request request;

    prctl(PR_SET_NAME, "bputraced-py");
    setpriority(PRIO_PROCESS, 0, MIN(NICE, getpriority(PRIO_PROCESS, 0)));
    for (uint64_t used = own_cpu_ns(), work = 0; poller.replies;) {
        uint64_t used_before = used, work_before = work;

        poller.due = monotonic_ns() + NS_PER_S;
        table_sweep(&poller.processes, read_if_due, &poller);
        if (fflush(poller.replies) != 0)
            break;
        used = own_cpu_ns();
        work = used - used_before;

        /* One slow round is no reason to pause: it may have read the list of mappings. */
        uint64_t pause = MAX(elapsed(monotonic_ns(), poller.due), MIN(work, work_before) * PAUSE_TIMES_WORK);
        if (ppoll(&(struct pollfd){0, POLLIN, 0}, 1, &(struct timespec){pause / NS_PER_S, pause % NS_PER_S},
                  NULL) <= 0)
            continue;
        if (read(0, &request, sizeof(request)) != sizeof(request))
            break;
        take_request(&poller, &request);
    }
    _exit(0);
}
