#include "capture/uprobe/links.h"

#include <errno.h>
#include <linux/bpf.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/uprobe/closer.h"
#include "capture/uprobe/tracefs.h"
#include "capture/uprobe/unshared.h"
#include "lib/base/path.h"
#include "lib/perf/events.h"
#include "lib/system/proc.h"

#define PMUS_FOLDER "/sys/bus/event_source/devices"
#define PMU_FOLDER PMUS_FOLDER "/uprobe"
#define CLOSING_THREADS 48
/* Events that earlier tracers have left to their closers. Short captures in a loop must not pile them up. */
#define BACKLOG_LIMIT 512

/* Sites that share a program. */
struct site_batch {
    struct link_target target;
    struct descriptor_path path;
    int program;
    bool on_return;
    address_array offsets;
};

static int create_multi_link(const struct site_batch *batch)
{
    struct {
        uint32_t program, target, attach_type, link_flags;
        uint64_t path, offsets, reference_counters, cookies;
        uint32_t count, is_return, pid, padding;
    } request = {
        .program = batch->program,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)batch->path.text,
        .offsets = (uintptr_t)batch->offsets.items,
        .count = batch->offsets.count,
        .is_return = batch->on_return,
        .pid = batch->target.pid,
    };
    int fd = syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));

    return fd < 0 ? -errno : fd;
}

static int keep_link(link_array *links, int fd)
{
    if (fd >= 0)
        *array_append(links) = (struct uprobe_link){fd, 0, -1};
    return MIN(fd, 0);
}

/* Takes over `fd`, which may be an error. */
static int set_program(int fd, int program)
{
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) == 0)
        return fd;

    int error = -errno;
    close(fd);
    return error;
}

/* The program runs on every CPU, though the event is of one. */
static int open_event(const struct site_batch *batch, const struct perf_event_attr *attr)
{
    pid_t pid = batch->target.pid, thread = pid ? proc_live_thread(pid) : EVERY_THREAD;

    return thread ? perf_event_open(attr, thread, pid ? EVERY_CPU : 0) : -ESRCH;
}

/* With `enable_on_exec`, the kernel does not look for places to put breakpoints. */
static int open_anchor(int id, int program)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_TRACEPOINT, .config = id, .disabled = true, .enable_on_exec = true};

    return closer_pid() ? set_program(perf_event_open(&attr, closer_pid(), EVERY_CPU), program) : -1;
}

/* A program belongs to the tracefs event, so it runs for the hits of each perf event on that. */
static int open_tracefs_event(link_array *links, const struct site_batch *batch, int event)
{
    int id = tracefs_event_id(event);
    struct uprobe_link *link = array_append(links);

    *link = (struct uprobe_link){-1, event, id < 0 ? -1 : unshared_add(open_anchor(id, batch->program))};
    if (id < 0)
        return id;
    if (link->anchor >= 0)
        closer_hold(event, link->anchor);
    link->fd = open_event(batch, &(struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT, .config = id});
    if (link->anchor < 0)
        link->fd = set_program(link->fd, batch->program);
    return MIN(unshared_add(link->fd), 0);
}

static int attach_through_tracefs(link_array *links, const struct site_batch *batch)
{
    size_t each = tracefs_can_group() ? batch->offsets.count : 1;
    int error = 0;

    for (size_t i = 0; i < batch->offsets.count && !error; i += each) {
        int event = tracefs_add_event(batch->target.file, batch->offsets.items + i, each, batch->on_return);

        error = event < 0 ? event : open_tracefs_event(links, batch, event);
    }
    return error;
}

static int attach_through_pmu(link_array *links, const struct site_batch *batch)
{
    char type[16];
    int error = MIN(read_small_file(type, sizeof(type), PMU_FOLDER "/type"), 0);

    for (size_t i = 0; i < batch->offsets.count && !error; i++) {
        struct perf_event_attr attr = {.type = strtol(type, NULL, 10),
                                       .config = batch->on_return,
                                       .uprobe_path = (uintptr_t)batch->path.text,
                                       .probe_offset = batch->offsets.items[i]};

        error = keep_link(links, set_program(open_event(batch, &attr), batch->program));
    }
    return error;
}

static bool can_share_program(const struct site *site, const struct site *other)
{
    return site->on_return == other->on_return &&
           memcmp(&site->recipe, &other->recipe, sizeof(site->recipe)) == 0;
}

static int attach_batch(link_array *links, const struct site_batch *batch, enum link_method method)
{
    if (batch->program < 0)
        return batch->program;
    if (method == LINK_MULTI)
        return keep_link(links, create_multi_link(batch));
    return method == LINK_TRACEFS ? attach_through_tracefs(links, batch) : attach_through_pmu(links, batch);
}

int links_attach(link_array *links, struct programs *programs, enum link_method method,
                 struct link_target target, const site_array *sites)
{
    struct site_batch batch = {.target = target, .path = descriptor_path(target.file)};
    bool *done = allocate(sites->count + 1);
    int claim = method == LINK_TRACEFS ? tracefs_claim() : -1, error = 0;

    /* A multi link knows a process only by its main thread, which may have exited. */
    if (method == LINK_MULTI && target.pid && proc_live_thread(target.pid) != target.pid)
        method = LINK_PMU;
    for (size_t last = sites->count; last-- > 0 && !error;) {
        if (done[last])
            continue;
        batch.offsets.count = 0;
        for (size_t i = 0; i <= last; i++) {
            if (!done[i] && (done[i] = can_share_program(&sites->items[i], &sites->items[last])))
                *array_append(&batch.offsets) = sites->items[i].offset;
        }
        batch.on_return = sites->items[last].on_return;
        batch.program = programs_get(programs, &sites->items[last].recipe, method == LINK_MULTI);
        error = attach_batch(links, &batch, method);
    }
    if (claim >= 0)
        close(claim);
    free(batch.offsets.items);
    free(done);
    return error;
}

struct closing {
    const link_array *links;
    size_t next;
};

static void close_link(const struct uprobe_link *link)
{
    unshared_close(link->fd);
    unshared_close(link->anchor);
}

static void *close_some(void *context)
{
    struct closing *closing = context;

    for (size_t i; (i = __atomic_fetch_add(&closing->next, 1, __ATOMIC_RELAXED)) < closing->links->count;) {
        close_link(&closing->links->items[i]);
    }
    return NULL;
}

/* Each close waits for an RCU grace period, which threads can share. */
static void close_in_threads(const link_array *links)
{
    struct closing closing = {links, 0};
    pthread_t threads[CLOSING_THREADS];
    size_t started = 0;

    while (started + 1 < MIN(links->count, CLOSING_THREADS) &&
           pthread_create(&threads[started], NULL, close_some, &closing) == 0)
        started++;
    close_some(&closing);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}

void links_detach(link_array *links)
{
    int claim = links->count > 0 ? tracefs_claim() : -1;

    if (closer_pid()) {
        array_for_each(link, links)
            close_link(link);
    } else {
        close_in_threads(links);
    }
    if (claim >= 0)
        close(claim);
    array_for_each(link, links) {
        if (link->anchor >= 0)
            closer_release(link->tracefs_event);
        else if (link->tracefs_event)
            tracefs_remove_event(link->tracefs_event);
    }
    free(links->items);
    *links = (link_array){0};
}

enum uprobe_support uprobe_support(void)
{
    if (access(PMU_FOLDER, F_OK) == 0 || tracefs_is_usable())
        return UPROBES_PRESENT;

    /* Uprobe events need tracepoints, whose PMU every user can see. */
    bool lacks_tracepoints = access("/sys/bus", F_OK) == 0 && access(PMUS_FOLDER "/tracepoint", F_OK) != 0;
    return lacks_tracepoints || tracefs_lacks_uprobes() ? UPROBES_ABSENT : UPROBES_UNKNOWN;
}

/* A kernel that has them gets as far as finding that "/" is no regular file. */
static bool has_multi_links(struct programs *programs)
{
    struct site_batch batch = {.path = {"/"},
                               .program = programs_get(programs, &(struct recipe){0}, true),
                               .offsets = {(uint64_t[]){0}, 1, 1}};

    return batch.program >= 0 && create_multi_link(&batch) == -EBADF;
}

enum link_method links_choose_method(struct programs *programs, enum link_method first)
{
    if (first == LINK_MULTI && has_multi_links(programs))
        return LINK_MULTI;
    if (first <= LINK_TRACEFS && tracefs_is_usable()) {
        size_t backlog = tracefs_remove_stale_events();

        tracefs_begin();
        if (backlog < BACKLOG_LIMIT)
            closer_start();
        return LINK_TRACEFS;
    }
    return access(PMU_FOLDER, F_OK) == 0 ? LINK_PMU : LINK_NONE;
}
