#include "capture/lifecycle.h"

#define RING_PAGES 16
#define WAKEUP_RING_PAGES 2 /* for a record with the longest path */

struct perf_events *lifecycle_new(bool inherit)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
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

static void note_record(void *any, const struct perf_record *record)
{
    (void)record;
    *(bool *)any = true;
}

bool lifecycle_clear_wakeup(struct perf_events *events)
{
    bool any = false;

    perf_events_merge(events, UINT64_MAX, note_record, &any);
    return any;
}
