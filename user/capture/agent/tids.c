#include "capture/agent/tids.h"

#include <stdlib.h>

#include "event.h"
#include "lib/base/units.h"
#include "lib/system/proc.h"

#define TID_LIMIT 8192
#define SCANS_A_SECOND 50

static void scan(struct tids *tids, pid_t pid)
{
    uint64_t now = monotonic_ns();
    pid_array threads = {0};

    if (now - tids->scanned_at > NS_PER_S) {
        tids->scanned_at = now;
        tids->scans = 0;
    }
    if (tids->scans++ >= SCANS_A_SECOND)
        return;
    proc_list_threads(pid, &threads);
    array_for_each(tid, &threads)
        table_put(&tids->outer, 0, proc_inner_id(pid, *tid), (void *)(uintptr_t)*tid);
    free(threads.items);
}

uint32_t tids_translate(struct tids *tids, pid_t pid, uint32_t inner)
{
    uintptr_t outer = (uintptr_t)table_get(&tids->outer, 0, inner);

    if (outer)
        return outer;
    if (table_count(&tids->outer) > TID_LIMIT)
        tids_free(tids);
    scan(tids, pid);
    outer = (uintptr_t)table_get(&tids->outer, 0, inner) ?: inner | FOREIGN_PID;
    table_put(&tids->outer, 0, inner, (void *)outer);
    return outer;
}

void tids_free(struct tids *tids)
{
    table_clear(&tids->outer, NULL);
}
