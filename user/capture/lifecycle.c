#include "capture/lifecycle.h"

#include <string.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "lib/base/units.h"

#define RING_PAGES 16
#define WAKEUP_RING_PAGES 2 /* for a record with the longest path */

struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent, tid, parent_tid;
};

struct comm_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

struct mmap2_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t rights, flags;
    char path[];
};

struct listener {
    change_handler *handle;
    void *context;
};

struct perf_events *lifecycle_new(bool inherit)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = true,
        .inherit = inherit,
        .exclude_kernel = true,
        .task = true,
        .comm = true,
        .comm_exec = true,
        .mmap = true,
        .mmap2 = true,
        .watermark = true,
        /* On a whole machine most records are of no interest, and not worth waking for one by one. */
        .wakeup_watermark = inherit ? 1 : RING_PAGES * 1024,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
    struct perf_events *events = perf_events_new(&attr, RING_PAGES);

    /* Those cost a descriptor for each thread and CPU, and /proc can be read instead. */
    if (inherit)
        perf_events_use_spare_descriptors(events);
    return events;
}

struct perf_events *lifecycle_new_wakeup(void)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .exclude_kernel = true,
        .comm = true,
        .mmap = true,
        .watermark = true,
        .wakeup_watermark = 1,
    };
    struct perf_events *events = perf_events_new(&attr, WAKEUP_RING_PAGES);

    if (perf_events_add(events, EVERY_THREAD, EVERY_CPU) == 0 && perf_events_descriptor(events) >= 0)
        return events;
    perf_events_free(events);
    return NULL;
}

static uint64_t no_time(const struct perf_event_header *record)
{
    (void)record;
    return 0;
}

static void note_record(void *any, const struct perf_event_header *record)
{
    (void)record;
    *(bool *)any = true;
}

bool lifecycle_clear_wakeup(struct perf_events *events)
{
    bool any = false;

    perf_events_merge(events, UINT64_MAX, no_time, note_record, &any);
    return any;
}

static uint64_t time_of(const struct perf_event_header *record)
{
    return *(const uint64_t *)((const char *)record + record->size - sizeof(uint64_t));
}

/* False if it is of no interest. */
static bool translate(const struct perf_event_header *record, struct change *change)
{
    const struct task_record *task = (const void *)record;
    const struct comm_record *comm = (const void *)record;
    const struct mmap2_record *map = (const void *)record;

    *change = (struct change){.time = time_of(record), .pid = task->pid};
    switch (record->type) {
    case PERF_RECORD_FORK:
        change->kind = CHANGE_FORK;
        change->parent = task->parent;
        return task->pid == task->tid;
    case PERF_RECORD_EXIT:
        change->kind = CHANGE_THREAD_EXIT;
        return true;
    case PERF_RECORD_COMM:
        change->kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? CHANGE_EXEC : CHANGE_RENAME;
        change->name = comm->name;
        return comm->pid == comm->tid;
    case PERF_RECORD_MMAP2:
        change->kind = CHANGE_MAPPING;
        change->mapping = (struct mapping){map->start,  map->start + map->size,
                                           map->offset, makedev(map->major, map->minor),
                                           map->inode,  map->path};
        return map->inode != 0;
    default:
        change->kind = CHANGES_LOST;
        return record->type == PERF_RECORD_LOST;
    }
}

static void take_record(void *context, const struct perf_event_header *record)
{
    struct listener *listener = context;
    struct change change;

    /* A pid of 0 is outside our namespace. */
    if (translate(record, &change) && (change.pid > 0 || change.kind == CHANGES_LOST))
        listener->handle(listener->context, &change);
}

void lifecycle_drain(struct perf_events *events, change_handler *handle, void *context)
{
    perf_events_merge(events, monotonic_ns(), time_of, take_record, &(struct listener){handle, context});
}
