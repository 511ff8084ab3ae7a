#include "capture/uprobe/buffer.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/memory.h"

struct event_buffer {
    int wakeups;

    uint64_t *consumed, *produced; /* the ring's positions; its data follow the second's page */
    size_t page, size;

    struct perf_buffer *perf;
    struct stream *stream; /* while draining */
};

/*
 * libbpf's reader maps the data twice over, so that a record that wraps is whole, and that doubles what
 * counts as resident. One more page is enough for ours.
 */
struct event_buffer *buffer_open_ring(int map, size_t size)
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

struct event_buffer *buffer_open_perf(int map, size_t size)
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

void buffer_close(struct event_buffer *buffer)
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

int buffer_wake_descriptor(const struct event_buffer *buffer)
{
    return buffer->wakeups;
}

void buffer_drain(struct event_buffer *buffer, struct stream *stream)
{
    buffer->stream = stream;
    if (buffer->perf)
        perf_buffer__consume(buffer->perf);
    else
        drain_ring(buffer, stream);
}
