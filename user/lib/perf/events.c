#include "lib/perf/events.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEPT_DESCRIPTORS 1024

struct cpu_ring {
    int fd;
    struct perf_event_mmap_page *control; /* NULL until the CPU has an event */
    uint64_t next_time;                   /* while merging: of its first record, or UINT64_MAX */
};

struct perf_events {
    struct perf_event_attr attr;
    size_t page_size, ring_size;
    ARRAY(int) descriptors;
    uint64_t wrapped[(UINT16_MAX + 1) / sizeof(uint64_t)]; /* a record that goes round a ring's end */
    int wakeups;                                           /* an epoll descriptor, or -1 */
    bool spare_only;
    int cpu_count;
    struct cpu_ring rings[];
};

int perf_event_open(const struct perf_event_attr *attr, pid_t thread, int cpu)
{
    struct perf_event_attr sized = *attr;

    sized.size = sizeof(sized);
    int fd = syscall(SYS_perf_event_open, &sized, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* The kernel gives out the lowest free number, so a high one shows that few are left. */
bool descriptor_is_spare(int fd)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    return (rlim_t)fd < limit.rlim_cur - MIN(limit.rlim_cur / 2, KEPT_DESCRIPTORS);
}

struct perf_events *perf_events_new(const struct perf_event_attr *attr, size_t ring_pages)
{
    int cpu_count = sysconf(_SC_NPROCESSORS_CONF);
    struct perf_events *events = allocate(sizeof(*events) + cpu_count * sizeof(struct cpu_ring));

    perf_events_set_attributes(events, attr);
    events->page_size = sysconf(_SC_PAGESIZE);
    events->ring_size = ring_pages * events->page_size;
    events->wakeups = -1;
    events->cpu_count = cpu_count;
    return events;
}

void perf_events_use_spare_descriptors(struct perf_events *events)
{
    events->spare_only = true;
}

void perf_events_set_attributes(struct perf_events *events, const struct perf_event_attr *attr)
{
    events->attr = *attr;
    events->attr.sample_id_all = events->attr.use_clockid = true;
    events->attr.clockid = CLOCK_MONOTONIC;
}

void perf_events_free(struct perf_events *events)
{
    if (!events)
        return;
    for (int cpu = 0; cpu < events->cpu_count; cpu++) {
        if (events->rings[cpu].control)
            munmap(events->rings[cpu].control, events->page_size + events->ring_size);
    }
    array_for_each(fd, &events->descriptors)
        close(*fd);
    if (events->wakeups >= 0)
        close(events->wakeups);
    free(events->descriptors.items);
    free(events);
}

static int add_on_cpu(struct perf_events *events, pid_t thread, int cpu)
{
    struct cpu_ring *ring = &events->rings[cpu];
    int fd = perf_event_open(&events->attr, thread, cpu);

    if (fd < 0)
        return fd;
    *array_append(&events->descriptors) = fd;
    if (events->spare_only && !descriptor_is_spare(fd))
        return -EMFILE;
    if (ring->control)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 ? 0 : -errno;

    void *memory =
        mmap(NULL, events->page_size + events->ring_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return errno == EPERM ? -ENOMEM : -errno;
    *ring = (struct cpu_ring){.fd = fd, .control = memory};
    return 0;
}

int perf_events_add(struct perf_events *events, pid_t thread, int cpu)
{
    if (cpu != EVERY_CPU)
        return cpu >= 0 && cpu < events->cpu_count ? add_on_cpu(events, thread, cpu) : -ENODEV;
    for (cpu = 0; cpu < events->cpu_count; cpu++) {
        int error = add_on_cpu(events, thread, cpu);

        if (error && error != -ENODEV) /* which an offline CPU gives */
            return error;
    }
    return 0;
}

int perf_events_add_process(struct perf_events *events, pid_t pid)
{
    pid_array threads = {0};
    int result = -ESRCH;

    proc_list_threads(pid, &threads);
    array_for_each(thread, &threads) {
        int error = perf_events_add(events, *thread, EVERY_CPU);

        if (error != -ESRCH) /* a thread that has just ended */
            result = error;
        if (result && result != -ESRCH)
            break;
    }
    free(threads.items);
    return result;
}

void perf_events_control(struct perf_events *events, unsigned long request)
{
    array_for_each(fd, &events->descriptors)
        ioctl(*fd, request, 0);
}

static uint64_t head_of(const struct cpu_ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static const struct perf_event_header *first_record(struct perf_events *events, const struct cpu_ring *ring)
{
    const char *data = (const char *)ring->control + events->page_size;
    size_t at = ring->control->data_tail % events->ring_size, room = events->ring_size - at;
    const struct perf_event_header *record = (const void *)(data + at);

    if (record->size <= room)
        return record;
    memcpy(mempcpy(events->wrapped, record, room), data, record->size - room);
    return (const void *)events->wrapped;
}

static void take_record(struct perf_events *events, struct cpu_ring *ring, perf_record_handler *handle,
                        void *context)
{
    const struct perf_event_header *header = first_record(events, ring);
    uint64_t tail = ring->control->data_tail + header->size;
    struct perf_record record = perf_record_decode(header, events->attr.sample_type);

    handle(context, &record);
    __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
}

static void peek(struct perf_events *events, struct cpu_ring *ring)
{
    bool empty = !ring->control || ring->control->data_tail >= head_of(ring);

    ring->next_time =
        empty ? UINT64_MAX : perf_record_time(first_record(events, ring), events->attr.sample_type);
}

void perf_events_merge(struct perf_events *events, uint64_t until, perf_record_handler *handle, void *context)
{
    struct cpu_ring *end = events->rings + events->cpu_count;
    struct epoll_event woken[64];

    if (events->wakeups >= 0)
        epoll_wait(events->wakeups, woken, COUNT_OF(woken), 0);
    for (struct cpu_ring *ring = events->rings; ring < end; ring++)
        peek(events, ring);
    for (;;) {
        struct cpu_ring *oldest = events->rings;

        for (struct cpu_ring *ring = oldest + 1; ring < end; ring++)
            oldest = ring->next_time < oldest->next_time ? ring : oldest;
        if (!oldest->control || oldest->next_time >= until)
            return;
        take_record(events, oldest, handle, context);
        peek(events, oldest);
    }
}

int perf_events_descriptor(struct perf_events *events)
{
    if (events->wakeups >= 0)
        return events->wakeups;
    events->wakeups = epoll_create1(EPOLL_CLOEXEC);
    /* By edge, since an event whose thread has ended stays hung up, while its ring serves the others. */
    for (struct cpu_ring *ring = events->rings; ring < events->rings + events->cpu_count; ring++) {
        if (ring->control)
            epoll_ctl(events->wakeups, EPOLL_CTL_ADD, ring->fd,
                      &(struct epoll_event){EPOLLIN | EPOLLET, {0}});
    }
    return events->wakeups;
}
