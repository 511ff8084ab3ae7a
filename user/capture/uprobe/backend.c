#include "capture/uprobe/backend.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/uprobe/buffer.h"
#include "capture/uprobe/links.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define DEFAULT_BUFFER_SIZE (4 << 20)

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

static void *attach(struct backend *backend, int fd, const site_array *sites, pid_t pid, const char *name)
{
    struct uprobe_backend *self = self_of(backend);
    link_array *links = allocate(sizeof(*links));

    links_detach(&self->retired);
    int error = links_attach(links, self->programs, self->method, (struct link_target){fd, pid}, sites);
    if (!error)
        return links;
    if (error == -EMFILE || error == -ENFILE)
        say("cannot probe %s: we have run out of file descriptors.\n"
            "  Raise the limit (ulimit -n, or LimitNOFILE for the service).",
            PRINTABLE(name));
    else if (error != -ESRCH)
        say("cannot probe %s: %s.\n  %s", PRINTABLE(name), strerror(-error),
            error == -EPERM || error == -EACCES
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

int uprobe_backend_open(struct backend **opened, enum backend_kind kind, uint64_t buffer_size)
{
    struct uprobe_backend *self = allocate(sizeof(*self));
    int error = open_parts(self, kind, round_buffer_size(buffer_size));

    if (error) {
        free_backend(&self->backend);
        return error;
    }
    self->backend = (struct backend){.name = backend_names[kind],
                                     .wake_fd = buffer_wake_descriptor(self->buffer),
                                     .attach = attach,
                                     .detach = detach,
                                     .enable = enable,
                                     .drain = drain,
                                     .free = free_backend};
    *opened = &self->backend;
    return 0;
}
