#include "capture/inject/tracee.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/inject/layout.h"
#include "capture/inject/machine.h"
#include "lib/base/units.h"
#include "lib/system/proc.h"

#define SEARCH_NS (3 * NS_PER_S)
#define PAUSE_US 1000
/* How long we hold out for a thread of each fitness before we take the next best. */
#define HOLD_OUT_NS (30 * NS_PER_MS)

static int try_thread(pid_t pid, enum fitness worst, struct tracee *tracee)
{
    struct stance stance;
    struct wait seen;

    if (wait_read(pid, tracee->tid, &seen) > worst)
        return -EAGAIN;

    int error = tracee_stop(tracee);
    if (!error && machine_settle(tracee, &seen, &stance) &&
        (stance.is_at_wait ? !layout_is_in_loader(pid, stance.pc) : layout_is_in_own_code(pid, stance.pc)))
        return 0;
    tracee_release(tracee);
    return error && !strchr("ZX", proc_state(tracee->tid)) ? error : -EAGAIN;
}

static int try_each(pid_t pid, enum fitness worst, struct tracee *tracee)
{
    pid_array tids = {0};
    int error = proc_list_threads(pid, &tids) && proc_live_thread(pid) ? -EAGAIN : -ESRCH;

    /* The main thread last: it is the one that gets the signals. */
    for (size_t i = tids.count; i-- > 0 && error == -EAGAIN;) {
        tracee->tid = tids.items[i];
        error = try_thread(pid, worst, tracee);
    }
    free(tids.items);
    return error;
}

int stop_at_safe_point(pid_t pid, struct tracee *tracee)
{
    uint64_t start = monotonic_ns();

    for (uint64_t spent = 0; spent < SEARCH_NS; spent = monotonic_ns() - start) {
        int error = try_each(pid, MIN(spent / HOLD_OUT_NS, FIT_IF_IN_OWN_CODE), tracee);

        if (error != -EAGAIN)
            return error;
        usleep(PAUSE_US);
    }
    return -EAGAIN;
}
