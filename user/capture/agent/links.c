#include "capture/agent/links.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/agent/find.h"
#include "lib/base/units.h"

#define SWEEP_NS NS_PER_S

bool links_open(struct links *links, uint64_t ring_size)
{
    *links = (struct links){.door = door_open()};
    if (links->door)
        links->seat = (struct seat){door_number(links->door), ring_size};
    return links->door;
}

bool links_publish(struct links *links)
{
    links->published_at = monotonic_ns();
    links->public_number = door_publish(links->door);
    return links->public_number;
}

static bool has_link(const struct links *links, ino_t inode)
{
    array_for_each(link, &links->open) {
        if (link_inode(*link) == inode)
            return true;
    }
    return false;
}

static bool take_kept_seat(const struct links *links, pid_t pid, int fd)
{
    return link_pass_seat(pid, fd, links->public_number, links->seat.tracer, links->published_at);
}

static int open_link(struct links *links, struct link **link, pid_t pid, int fd)
{
    take_kept_seat(links, pid, fd);

    int error = link_open(link, pid, fd, links->seat);
    if (error)
        return error;
    if (!links->is_on || link_is_on(*link)) {
        link_switch(*link, links->is_on);
    } else if (link_wake_late(*link) && take_kept_seat(links, pid, fd)) {
        /* The agent stopped waiting just now, and its first calls are in the seat that it kept for us. */
        link_close(*link);
        return link_open(link, pid, fd, links->seat);
    }
    return 0;
}

static int add(struct links *links, pid_t pid, int fd)
{
    struct link *link;
    int error = links->open.count < LINK_LIMIT ? open_link(links, &link, pid, fd) : -ENOSPC;

    if (!error)
        *array_append(&links->open) = link;
    return error;
}

struct draining {
    struct links *links;
    struct stream *stream;
};

/* A process that has ended needs no place among the links. */
static int take_channel(const struct draining *draining, pid_t pid, int fd)
{
    struct stat status;
    struct link *link;

    if (fstat(fd, &status) != 0 || has_link(draining->links, status.st_ino))
        return 0;
    if (proc_live_thread(pid))
        return add(draining->links, pid, fd);

    int error = open_link(draining->links, &link, pid, fd);
    if (!error) {
        link_drain(link, true, draining->stream);
        link_close(link);
    }
    return error;
}

static void take_handover(void *context, const struct handover *handover)
{
    struct links *links = ((struct draining *)context)->links;
    pid_t pid = handover->pid;
    int fd = handover->fd, error = 0;

    if (!handover->is_public || links->is_wanted(links, pid, handover->name))
        error = fd < 0 ? fd : take_channel(context, pid, fd);
    if (error)
        links->on_refusal(links, pid, error);
    /* The agent must not fill a ring that nobody reads. */
    if (fd >= 0 && (error || handover->is_public))
        link_pass_seat(pid, fd, handover->is_public ? links->public_number : links->seat.tracer, 0, 0);
}

int links_add(struct links *links, pid_t pid)
{
    struct sighting sighting = agent_look_for(pid);

    if (sighting.error)
        return sighting.error == -ENOENT ? -ESRCH : sighting.error;
    if (!sighting.channel.inode)
        return sighting.has_library ? -EAGAIN : -ENOENT;
    if (has_link(links, sighting.channel.inode))
        return 0;

    int fd = agent_open_channel(pid, &sighting);
    if (fd < 0)
        return fd;

    int error = add(links, pid, fd);
    close(fd);
    return error;
}

bool links_have_hooks(const struct links *links, pid_t pid)
{
    array_for_each(link, &links->open) {
        if (link_pid(*link) == pid && link_has_hooks(*link))
            return true;
    }
    return false;
}

void links_remove(struct links *links, pid_t pid)
{
    *array_append(&links->leaving) = pid;
}

void links_switch(struct links *links, bool on)
{
    links->is_on = on;
    array_for_each(link, &links->open)
        link_switch(*link, on);
}

/* After an exec, the new program may have handed over its channel before we hear that the old one left. */
static bool is_deserted(const struct links *links, const struct link *link, bool sweeps)
{
    pid_t pid = link_pid(link);
    bool may_have_left = false;

    array_for_each(leaving, &links->leaving)
        may_have_left |= *leaving == pid;
    if (may_have_left) {
        struct sighting sighting = agent_look_for(pid);

        if (!sighting.error)
            return sighting.channel.inode != link_inode(link);
    }
    return (sweeps || may_have_left) && !proc_live_thread(pid);
}

/* The stream may call links_remove(), but nothing else here. */
void links_drain(struct links *links, struct stream *stream)
{
    uint64_t now = monotonic_ns();
    bool sweeps = now - links->swept_at >= SWEEP_NS;
    size_t kept = 0, leaving = links->leaving.count;

    door_answer(links->door, take_handover, &(struct draining){links, stream});
    array_for_each(link, &links->open) {
        bool deserted = is_deserted(links, *link, sweeps);

        link_drain(*link, deserted, stream);
        if (deserted)
            link_close(*link);
        else
            links->open.items[kept++] = *link;
    }
    links->open.count = kept;
    if (links->leaving.count == leaving)
        links->leaving.count = 0;
    if (sweeps)
        links->swept_at = now;
}

void links_close(struct links *links)
{
    array_for_each(link, &links->open)
        link_close(*link);
    free(links->open.items);
    free(links->leaving.items);
    if (links->door)
        door_close(links->door);
}
