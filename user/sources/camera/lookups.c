#include "sources/camera/lookups.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/system/proc.h"
#include "sources/camera/events.h"

/* NTP changes a clock's rate by at most 0.05%, which is 0.05 ms in this time. */
#define CLOCKS_PERIOD_NS (100 * NS_PER_MS)
#define CLOCK_TRIES 3
/* After such a pause, the program may have opened the camera again. */
#define V4L2_PAUSE_NS (250 * NS_PER_MS)

/* Takes the quickest of a few tries, since we can be preempted between two readings. */
static uint64_t clock_ahead(clockid_t clock)
{
    uint64_t ahead = 0, quickest = UINT64_MAX;

    for (int i = 0; i < CLOCK_TRIES; i++) {
        struct timespec time;
        uint64_t before = monotonic_ns();

        clock_gettime(clock, &time);

        uint64_t taken = monotonic_ns() - before;
        if (taken < quickest) {
            quickest = taken;
            ahead = time.tv_sec * NS_PER_S + time.tv_nsec - (before + taken / 2);
        }
    }
    return ahead;
}

void send_clocks_if_due(const struct lookup *lookup, unsigned type, uint64_t *sent_at)
{
    uint64_t time = lookup->event->time;

    /* Events come here out of order, and the earliest frame needs the clocks too. */
    if (*sent_at && time >= *sent_at && time - *sent_at < CLOCKS_PERIOD_NS)
        return;
    *sent_at = time;
    /* Our time namespace shifts the raw clock too, but not a driver's stamps. */
    stream_note(
        lookup->notes, NULL, .type = type, .time = time, .pid = lookup->event->pid,
        .value = {clock_ahead(CLOCK_REALTIME), clock_ahead(CLOCK_MONOTONIC_RAW) - monotonic_offset_ns()});
}

struct buffer_search {
    struct statx file;
    struct mapping found[V4L2_BUFFER_LIMIT];
    size_t count;
    bool is_ambiguous;
};

static void note_buffer(void *context, const struct mapping *mapping)
{
    struct buffer_search *search = context;

    if (mapping->inode != search->file.stx_ino ||
        mapping->device != makedev(search->file.stx_dev_major, search->file.stx_dev_minor))
        return;
    /* Newer kernels show the offset 0 for every buffer. */
    for (size_t i = 0; i < search->count; i++)
        search->is_ambiguous |= search->found[i].offset == mapping->offset;
    if (search->count < V4L2_BUFFER_LIMIT)
        search->found[search->count++] = *mapping;
}

static void send_device(const struct lookup *lookup, uint32_t fd, uint64_t time)
{
    const struct event *event = lookup->event;
    struct buffer_search search = {0};
    char link[64], path[48] = "";

    snprintf(link, sizeof(link), "/proc/%u/fd/%u", event->tid, fd);
    if (readlink(link, path, sizeof(path) - 1) < 0)
        return;
    stream_note(lookup->notes, text_starts_with(path, "/dev/") ? path : NULL, .type = NOTE_V4L2_DEVICE,
                .time = time, .pid = event->pid, .value = {fd});
    /* The flag keeps us from waiting for a file system's server. */
    if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_INO, &search.file) == 0)
        proc_visit_files(event->pid, note_buffer, &search);
    for (size_t i = 0; i < search.count && !search.is_ambiguous; i++)
        stream_note(lookup->notes, NULL, .type = NOTE_V4L2_BUFFER, .time = time, .pid = event->pid,
                    .value = {fd, search.found[i].offset, search.found[i].start});
}

static void look_up_device(const struct lookup *lookup)
{
    struct camera_lookups *state = lookup->state;
    uint32_t fd = lookup->event->value[VALUE_DEVICE];
    uint64_t time = lookup->event->time;
    struct v4l2_use *use = state->uses;

    for (struct v4l2_use *other = state->uses; other < state->uses + V4L2_DEVICE_LIMIT && use->fd != fd;
         other++)
        use = other->fd == fd || other->time < use->time ? other : use;

    bool has_paused = elapsed(use->time, time) > V4L2_PAUSE_NS;
    if (has_paused)
        send_device(lookup, fd, use->time ? time : lookup->since);
    if (has_paused || use->fd == fd)
        *use = (struct v4l2_use){fd, time};
}

void camera_look_up(const struct lookup *lookup)
{
    struct camera_lookups *state = lookup->state;
    unsigned type = lookup->event->type;

    if (type < EVENT_VPS_GET || type > EVENT_OPENCV_ENCODE || !lookup->chosen)
        return;
    if (type == EVENT_VPS_GET || type == EVENT_VIN_GET || type == EVENT_NODE_GET || type == EVENT_V4L2_GET)
        send_clocks_if_due(lookup, NOTE_CLOCKS, &state->clocks_sent_at);
    if (type == EVENT_V4L2_GET)
        look_up_device(lookup);
    else
        lookup_send_function_name(lookup, lookup->event->value[VALUE_FUNCTION]);
}
