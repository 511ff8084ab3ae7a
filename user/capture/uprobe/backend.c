#include "capture/uprobe/backend.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/uprobe/closer.h"
#include "capture/uprobe/links.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define DEFAULT_BUFFER_SIZE (4 << 20)

/* The events that the BPF programs send, in a ring buffer or in a perf buffer. */
struct event_buffer {
    int wakeups; /* readable once it is a quarter full */

    uint64_t *consumed, *produced; /* the ring's positions; its data follow the second's page */
    size_t page, size;

    struct perf_buffer *perf;
    struct stream *stream; /* while draining */
};

static void buffer_close(struct event_buffer *buffer)
{
    if (buffer->perf) {
        perf_buffer__free(buffer->perf);
    } else {
        close(buffer->wakeups);
        munmap(buffer->consumed, buffer->page);
        munmap(buffer->produced, buffer->page + buffer->size + buffer->page);
    }
    free(buffer);
}

/*
 * libbpf's reader maps the data twice over, so that a record that wraps is whole, and that doubles what
 * counts as resident. One more page is enough for ours.
 */
static struct event_buffer *buffer_open_ring(int map, size_t size)
{
    struct event_buffer *buffer = allocate(sizeof(*buffer));
    size_t page = sysconf(_SC_PAGESIZE);

    *buffer =
        (struct event_buffer){.consumed = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0),
                              .produced = mmap(NULL, page + size + page, PROT_READ, MAP_SHARED, map, page),
                              .wakeups = epoll_create1(EPOLL_CLOEXEC),
                              .page = page,
                              .size = size};
    /* By edge: the map itself is readable as soon as it holds one event. */
    if (buffer->consumed != MAP_FAILED && buffer->produced != MAP_FAILED &&
        epoll_ctl(buffer->wakeups, EPOLL_CTL_ADD, map, &(struct epoll_event){EPOLLIN | EPOLLET, {0}}) == 0)
        return buffer;

    int error = errno;
    buffer_close(buffer);
    errno = error;
    return NULL;
}

static void drain_ring(const struct event_buffer *buffer, struct stream *stream)
{
    const char *data = (const char *)buffer->produced + buffer->page;
    uint64_t end = __atomic_load_n(buffer->produced, __ATOMIC_ACQUIRE);

    epoll_wait(buffer->wakeups, &(struct epoll_event){0}, 1, 0);
    for (uint64_t position = *buffer->consumed; position < end;) {
        const char *record = data + (position & (buffer->size - 1));
        uint32_t length = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);

        if (length & BPF_RINGBUF_BUSY_BIT)
            return;
        stream->take(stream, (const struct event *)(record + BPF_RINGBUF_HDR_SZ));
        position += roundup(length + BPF_RINGBUF_HDR_SZ, sizeof(uint64_t));
        __atomic_store_n(buffer->consumed, position, __ATOMIC_RELEASE);
    }
}

/* Losses are counted by the programs, so the kernel's records of them are passed over. */
static enum bpf_perf_event_ret take_from_perf(void *context, int cpu, struct perf_event_header *record)
{
    const size_t head_size = sizeof(*record) + sizeof(uint32_t);
    uint64_t aligned[(sizeof(struct event) + EVENT_DATA_LIMIT) / sizeof(uint64_t)];
    struct event_buffer *buffer = context;

    (void)cpu;
    if (record->type == PERF_RECORD_SAMPLE) {
        memcpy(aligned, (char *)record + head_size, MIN(record->size - head_size, sizeof(aligned)));
        buffer->stream->take(buffer->stream, (struct event *)aligned);
    }
    return LIBBPF_PERF_EVENT_CONT;
}

/* As for the ring, `size` is a power of two, and a failure gives NULL and sets errno. */
static struct event_buffer *buffer_open_perf(int map, size_t size)
{
    const int most_shares = 4; /* a busy thread fills its own CPU's share alone */
    struct event_buffer *buffer = allocate(sizeof(*buffer));
    size_t page_size = sysconf(_SC_PAGESIZE), pages = MAX(1, size / page_size);

    for (int shares = 1; shares < MIN(libbpf_num_possible_cpus(), most_shares) && pages > 1; shares *= 2)
        pages /= 2;

    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof(attr),
                                   .config = PERF_COUNT_SW_BPF_OUTPUT,
                                   .sample_type = PERF_SAMPLE_RAW,
                                   .sample_period = 1,
                                   .watermark = true,
                                   .wakeup_watermark = pages * page_size / 4};
    buffer->perf = perf_buffer__new_raw(map, pages, &attr, take_from_perf, buffer, NULL);
    if (!buffer->perf) {
        free(buffer);
        return NULL;
    }
    buffer->wakeups = perf_buffer__epoll_fd(buffer->perf);
    return buffer;
}

/* It takes all that was there at first, and returns even if events come faster than `stream` takes them. */
static void buffer_drain(struct event_buffer *buffer, struct stream *stream)
{
    buffer->stream = stream;
    if (buffer->perf)
        perf_buffer__consume(buffer->perf);
    else
        drain_ring(buffer, stream);
}

struct uprobe_backend {
    struct backend backend;
    struct programs *programs;
    struct event_buffer *buffer;
    enum link_method method;
    uint32_t lost;
    link_array retired; /* closed together at the next drain, which is quicker than one by one */
};

static struct uprobe_backend *self_of(struct backend *backend)
{
    return CONTAINER_OF(backend, struct uprobe_backend, backend);
}

static void detach(struct backend *backend, void *attachment)
{
    link_array *links = attachment;

    array_for_each(link, links)
        *array_append(&self_of(backend)->retired) = *link;
    free(links->items);
    free(links);
}

static void close_detached(struct backend *backend)
{
    links_detach(&self_of(backend)->retired);
}

static void *attach(struct backend *backend, int fd, const site_array *sites, pid_t pid, const char *name)
{
    struct uprobe_backend *self = self_of(backend);
    link_array *links = allocate(sizeof(*links));

    close_detached(backend);
    int error = links_attach(links, self->programs, self->method, (struct link_target){fd, pid}, sites);
    if (!error)
        return links;
    if (error == -EMFILE || error == -ENFILE)
        say("cannot probe %s: we have run out of file descriptors.\n"
            "  Raise the limit (ulimit -n, or LimitNOFILE for the service).",
            PRINTABLE(name));
    else if (error != -ESRCH)
        say("cannot probe %s: %s.\n  %s", PRINTABLE(name), strerror(-error),
            lacks_rights(error)
                ? "Uprobes need root (CAP_SYS_ADMIN): run the same command with sudo."
                : "Try --backend agent, or see what the kernel lacks:  sudo bputraced doctor");
    detach(backend, links);
    return NULL;
}

static void enable(struct backend *backend, bool on)
{
    programs_enable(self_of(backend)->programs, on);
}

static void drain(struct backend *backend, struct stream *stream)
{
    struct uprobe_backend *self = self_of(backend);
    uint64_t now = monotonic_ns();
    uint32_t lost = programs_lost(self->programs);

    buffer_drain(self->buffer, stream);
    /* No event may follow the last loss to tell of it. */
    if (lost != self->lost)
        stream_note(stream, NULL, .type = NOTE_TICK, .time = now, .lost = lost);
    self->lost = lost;
    if (self->retired.count > 0)
        links_detach(&self->retired);
}

static void free_backend(struct backend *backend)
{
    struct uprobe_backend *self = self_of(backend);

    links_detach(&self->retired);
    if (self->buffer)
        buffer_close(self->buffer);
    if (self->programs)
        programs_free(self->programs);
    closer_stop();
    free(self);
}

static size_t round_buffer_size(uint64_t wanted)
{
    size_t size = sysconf(_SC_PAGESIZE);

    while (size < (wanted ? wanted : DEFAULT_BUFFER_SIZE))
        size *= 2;
    return size;
}

/* The perf buffer is for old kernels, so it attaches their way on new ones too. */
static enum link_method first_method(enum backend_kind kind)
{
    const char *asked = getenv("BPUTRACED_ATTACH");

    if (asked && strcmp(asked, "pmu") == 0)
        return LINK_PMU;
    return kind == BACKEND_PERFBUF || (asked && strcmp(asked, "tracefs") == 0) ? LINK_TRACEFS : LINK_MULTI;
}

static int open_parts(struct uprobe_backend *self, enum backend_kind kind, size_t size)
{
    bool ring = kind == BACKEND_RINGBUF;

    /* This comes first, so that nobody is sent to sudo for uprobes that are not there. */
    if (uprobe_support() == UPROBES_ABSENT)
        return -ERROR_NO_UPROBES;

    int error = programs_load(&self->programs, ring ? size : 0);
    if (error)
        return error;
    self->method = links_choose_method(self->programs, first_method(kind));
    if (self->method == LINK_NONE)
        return geteuid() == 0 ? -ERROR_NO_TRACEFS : -EPERM;
    self->buffer = (ring ? buffer_open_ring : buffer_open_perf)(programs_events_map(self->programs), size);
    return self->buffer ? 0 : -errno;
}

bool lacks_rights(int error)
{
    return error == -EPERM || (error == -EACCES && geteuid() != 0);
}

int uprobe_backend_open(struct backend **opened, enum backend_kind kind, uint64_t buffer_size)
{
    struct uprobe_backend *self = allocate(sizeof(*self));
    int error = open_parts(self, kind, round_buffer_size(buffer_size));

    if (error) {
        free_backend(&self->backend);
        return error;
    }
    self->backend = (struct backend){.name = backend_names[kind],
                                     .wake_fd = self->buffer->wakeups,
                                     .attach = attach,
                                     .detach = detach,
                                     .close_detached = close_detached,
                                     .enable = enable,
                                     .drain = drain,
                                     .free = free_backend};
    *opened = &self->backend;
    return 0;
}
