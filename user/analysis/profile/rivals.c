#include "analysis/profile/rivals.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/units.h"
#include "lib/system/proc.h"

/* Of one CPU. */
#define BUSY_SHARE 0.1
#define FIELDS_BEFORE_TIMES 11

/* The times in user mode and in the kernel follow the name, which can hold any character. */
static bool read_ticks(pid_t pid, uint64_t *ticks)
{
    char text[512], *field;

    read_small_file(text, sizeof(text), "/proc/%d/stat", pid);
    field = strrchr(text, ')');
    for (int i = 0; field && i <= FIELDS_BEFORE_TIMES; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return false;
    *ticks = strtoull(field, &field, 10);
    *ticks += strtoull(field, NULL, 10);
    return true;
}

static bool share_a_cpu(pid_t one, pid_t other)
{
    cpu_set_t cpus, others;

    if (sched_getaffinity(one, sizeof(cpus), &cpus) != 0 ||
        sched_getaffinity(other, sizeof(others), &others) != 0)
        return false;
    CPU_AND(&cpus, &cpus, &others);
    return CPU_COUNT(&cpus) > 0;
}

void cpu_rivals_read(struct cpu_rivals *rivals, struct track waiter, struct stream *stream, uint64_t time)
{
    struct cpu_rivals next = {.read_at = monotonic_ns()};
    uint64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK), ticks;
    pid_array pids = {0};
    char name[COMM_SIZE];

    proc_list_processes(&pids);
    array_for_each(pid, &pids) {
        if ((uint32_t)*pid == waiter.pid || !read_ticks(*pid, &ticks))
            continue;

        uint64_t before = (uintptr_t)table_get(&rivals->ticks, 0, *pid);
        /* A process that the last reading did not have has started since. */
        uint64_t ns = rivals->read_at ? elapsed(MAX(before, 1), ticks + 1) * tick_ns : 0;
        table_put(&next.ticks, 0, *pid, (void *)(uintptr_t)(ticks + 1));
        if (ns > BUSY_SHARE * (next.read_at - rivals->read_at) && share_a_cpu(waiter.thread, *pid) &&
            proc_name(*pid, name))
            hotspot_send_note(stream, &(struct hotspot){{waiter.pid, 0},
                                                        time,
                                                        HOTSPOT_RIVAL,
                                                        .stack = name,
                                                        .call = "",
                                                        .system_call = "",
                                                        .thread_name = "",
                                                        .ns = ns,
                                                        .other = *pid});
    }
    free(pids.items);
    cpu_rivals_clear(rivals);
    *rivals = next;
}

void cpu_rivals_clear(struct cpu_rivals *rivals)
{
    table_clear(&rivals->ticks, NULL);
    rivals->read_at = 0;
}
