/* One kind of perf event, opened on many threads or CPUs, whose records meet in a ring for each CPU. */
#pragma once

#include "lib/perf/record.h"

#define EVERY_THREAD (-1)
#define EVERY_CPU (-1)

struct perf_events;

/* `ring_pages` is a power of two. The records' times are those of monotonic_ns(). */
struct perf_events *perf_events_new(const struct perf_event_attr *attr, size_t ring_pages);
void perf_events_free(struct perf_events *events);

/* From now on, adding fails with -EMFILE rather than take a descriptor that is not spare. */
void perf_events_use_spare_descriptors(struct perf_events *events);

/* For the events that are added from now on. Their records must have the same layout and clock. */
void perf_events_set_attributes(struct perf_events *events, const struct perf_event_attr *attr);

/*
 * Each returns 0 or a negative errno: -ENOMEM if a ring is more than we may lock. With `inherit` in the
 * attributes, later threads and children follow.
 */
int perf_events_add(struct perf_events *events, pid_t thread, int cpu);
int perf_events_add_process(struct perf_events *events, pid_t pid);

/* PERF_EVENT_IOC_ENABLE and the like, on all of them. */
void perf_events_control(struct perf_events *events, unsigned long request);

/* A record lasts only for the call. */
typedef void perf_record_handler(void *context, const struct perf_record *record);
/*
 * Takes records in order of time, without copying; records from `until` on stay in their rings. Read `until`
 * from the events' clock before the call, and no record comes before one that led to it.
 */
void perf_events_merge(struct perf_events *events, uint64_t until, perf_record_handler *handle,
                       void *context);
/* For poll(): readable from when a ring passes its watermark until the next merge. Add every event first. */
int perf_events_descriptor(struct perf_events *events);

/* The system call, close-on-exec. Returns a descriptor or a negative errno. */
int perf_event_open(const struct perf_event_attr *attr, pid_t thread, int cpu);
/* A probe or thread costs descriptors, and the usual soft limit is 1024. Call it after forking a child. */
void raise_descriptor_limit(void);
/* False for the last descriptors below our limit, which are kept for what a capture cannot do without. */
bool descriptor_is_spare(int fd);
