#include "lib/perf/counters.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/units.h"
#include "lib/perf/events.h"

static const struct {
    uint32_t type;
    uint32_t config;
    bool only_in_kernel;
} events[COUNT_KINDS] = {
    [COUNT_CPU_TIME] = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, false},
    [COUNT_CONTEXT_SWITCHES] = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, true},
    [COUNT_MIGRATIONS] = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, true},
    [COUNT_PAGE_FAULTS] = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, false},
    [COUNT_MAJOR_FAULTS] = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, false},
    [COUNT_CYCLES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false},
    [COUNT_INSTRUCTIONS] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, false},
    [COUNT_BRANCH_MISSES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, false},
    [COUNT_CACHE_MISSES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, false},
};

struct counters {
    const struct selection *selection;
    pid_array targets; /* threads or CPUs */
    bool user_only;
    ARRAY(int) descriptors[COUNT_KINDS];
    enum count_state states[COUNT_KINDS];
    uint64_t idle_before_ns;
};

static void close_kind(struct counters *counters, enum count_kind kind)
{
    array_for_each(fd, &counters->descriptors[kind])
        close(*fd);
    counters->descriptors[kind].count = 0;
}

static int open_kind(struct counters *counters, enum count_kind kind)
{
    bool by_cpu = selection_is_by_cpu(counters->selection);
    struct perf_event_attr attr = {
        .type = events[kind].type,
        .config = events[kind].config,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_kernel = counters->user_only && !events[kind].only_in_kernel,
    };

    selection_shape_event(counters->selection, &attr);
    array_for_each(id, &counters->targets) {
        int fd = perf_event_open(&attr, by_cpu ? EVERY_THREAD : *id, by_cpu ? *id : EVERY_CPU);

        if (fd >= 0) {
            *array_append(&counters->descriptors[kind]) = fd;
        } else if (fd != -ESRCH) { /* a thread that has just ended */
            close_kind(counters, kind);
            return fd;
        }
    }
    return counters->descriptors[kind].count ? 0 : -ESRCH;
}

static int open_all(struct counters *counters)
{
    for (enum count_kind kind = 0; kind < COUNT_KINDS; kind++) {
        int error = open_kind(counters, kind);

        if (error && (kind == COUNT_CPU_TIME || error == -EMFILE || error == -ESRCH))
            return error;
        counters->states[kind] = !error             ? COUNT_EXACT
                                 : error == -EACCES ? COUNT_NOT_PERMITTED
                                                    : COUNT_NOT_SUPPORTED;
    }
    return 0;
}

struct counters *counters_open(const struct selection *selection)
{
    struct counters *counters = allocate(sizeof(*counters));

    counters->selection = selection;
    array_for_each(id, &selection->ids) {
        if (selection->kind == SELECT_PROCESSES)
            proc_list_threads(*id, &counters->targets);
        else
            *array_append(&counters->targets) = *id;
    }

    int error = open_all(counters);
    counters->user_only = error == -EACCES;
    if (counters->user_only && (error = open_all(counters)) == 0)
        say("events in the kernel are left out, for lack of rights. To count them, run this with sudo.");
    if (!error)
        return counters;
    selection_say_refused(selection, error);
    counters_close(counters);
    return NULL;
}

void counters_close(struct counters *counters)
{
    if (!counters)
        return;
    for (enum count_kind kind = 0; kind < COUNT_KINDS; kind++) {
        close_kind(counters, kind);
        free(counters->descriptors[kind].items);
    }
    free(counters->targets.items);
    free(counters);
}

/* A CPU's clock runs while it idles, and only /proc/stat tells for how long. */
static uint64_t idle_ns(const struct selection *selection)
{
    FILE *file = selection_is_by_cpu(selection) ? fopen("/proc/stat", "re") : NULL;
    unsigned long long idle, waiting, ticks = 0;
    char line[256];
    int cpu;

    while (file && fgets(line, sizeof(line), file) && strncmp(line, "cpu", 3) == 0) {
        if (line[3] != ' ' && sscanf(line, "cpu%d %*u %*u %*u %llu %llu", &cpu, &idle, &waiting) == 3 &&
            selection_has(selection, cpu))
            ticks += idle + waiting;
    }
    if (file)
        fclose(file);
    return ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

static void control(const struct counters *counters, unsigned long request)
{
    for (enum count_kind kind = 0; kind < COUNT_KINDS; kind++) {
        array_for_each(fd, &counters->descriptors[kind])
            ioctl(*fd, request, 0);
    }
}

void counters_start(struct counters *counters)
{
    if (counters->selection->kind != SELECT_COMMAND)
        control(counters, PERF_EVENT_IOC_ENABLE);
    counters->idle_before_ns = idle_ns(counters->selection);
}

void counter_add(struct counter_total *total, const struct counter_reading *reading)
{
    if (reading->running_ns >= reading->enabled_ns) {
        total->value += reading->value;
    } else if (reading->running_ns) {
        total->value += (uint64_t)((double)reading->value * reading->enabled_ns / reading->running_ns);
        total->state = COUNT_ESTIMATED;
    } else {
        total->state = COUNT_NOT_COUNTED;
    }
    if (total->state == COUNT_NOT_COUNTED && total->value)
        total->state = COUNT_ESTIMATED;
}

void counters_stop(struct counters *counters, struct counter_total totals[COUNT_KINDS])
{
    uint64_t idle = elapsed(counters->idle_before_ns, idle_ns(counters->selection));
    struct counter_reading reading;

    control(counters, PERF_EVENT_IOC_DISABLE);
    for (enum count_kind kind = 0; kind < COUNT_KINDS; kind++) {
        totals[kind] = (struct counter_total){counters->states[kind], 0};
        array_for_each(fd, &counters->descriptors[kind]) {
            if (read(*fd, &reading, sizeof(reading)) == sizeof(reading))
                counter_add(&totals[kind], &reading);
        }
    }
    totals[COUNT_CPU_TIME].value = elapsed(idle, totals[COUNT_CPU_TIME].value);
}
