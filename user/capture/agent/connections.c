#include "capture/agent/connections.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/agent/find.h"
#include "lib/base/units.h"

#define SWEEP_NS NS_PER_S

bool connections_open(struct connections *connections, uint64_t ring_size)
{
    connections->listener = listener_open();
    if (connections->listener)
        connections->slot = (struct tracer_slot){listener_number(connections->listener), ring_size};
    return connections->listener;
}

bool connections_publish(struct connections *connections)
{
    connections->published_at = monotonic_ns();
    connections->public_number = listener_publish(connections->listener);
    return connections->public_number;
}

static bool has_connection(const struct connections *connections, ino_t inode)
{
    array_for_each(connection, &connections->open) {
        if (connection_inode(*connection) == inode)
            return true;
    }
    return false;
}

static bool take_kept_slot(const struct connections *connections, pid_t pid, int fd)
{
    return connection_pass_slot(pid, fd, connections->public_number, connections->slot.tracer,
                                connections->published_at);
}

static int open_connection(struct connections *connections, struct agent_connection **connection, pid_t pid,
                           int fd)
{
    take_kept_slot(connections, pid, fd);

    int error = connection_open(connection, pid, fd, connections->slot);
    if (error)
        return error;
    if (!connections->is_on || connection_is_on(*connection)) {
        connection_switch(*connection, connections->is_on);
    } else if (connection_wake_late(*connection) && take_kept_slot(connections, pid, fd)) {
        /* The agent stopped waiting just now, and its first calls are in the slot that it kept for us. */
        connection_close(*connection);
        return connection_open(connection, pid, fd, connections->slot);
    }
    return 0;
}

static int add(struct connections *connections, pid_t pid, int fd)
{
    struct agent_connection *connection;
    int error = connections->open.count < CONNECTION_LIMIT
                    ? open_connection(connections, &connection, pid, fd)
                    : -ENOSPC;

    if (error)
        return error;
    *array_append(&connections->open) = connection;
    if (connections->has_probes)
        connection_watch_libraries(connection);
    return 0;
}

struct draining {
    struct connections *connections;
    struct stream *stream;
};

/* A process that has ended needs no place among the connections. */
static int take_channel(const struct draining *draining, pid_t pid, int fd)
{
    struct stat status;
    struct agent_connection *connection;

    if (fstat(fd, &status) != 0 || has_connection(draining->connections, status.st_ino))
        return 0;
    if (proc_live_thread(pid))
        return add(draining->connections, pid, fd);

    int error = open_connection(draining->connections, &connection, pid, fd);
    if (!error) {
        connection_drain(connection, true, draining->stream);
        connection_close(connection);
    }
    return error;
}

static void take_handover(void *context, const struct handover *handover)
{
    struct connections *connections = ((struct draining *)context)->connections;
    pid_t pid = handover->pid;
    int fd = handover->fd, error = 0;

    if (!handover->is_public || connections->is_wanted(connections, pid, handover->name))
        error = fd < 0 ? fd : take_channel(context, pid, fd);
    if (error)
        connections->on_refusal(connections, pid, error);
    else if (connections->has_probes && !handover->is_public)
        connections->is_wanted(connections, pid, handover->name); /* it looks at the new libraries */
    array_for_each(connection, &connections->open) {
        if (connection_pid(*connection) == pid)
            connection_expect_no_delay(*connection);
    }
    /* The agent must not fill a ring that nobody reads. */
    if (fd >= 0 && (error || handover->is_public))
        connection_pass_slot(
            pid, fd, handover->is_public ? connections->public_number : connections->slot.tracer, 0, 0);
}

int connections_add(struct connections *connections, pid_t pid)
{
    struct agent_presence presence = agent_look_for(pid);

    if (presence.error)
        return presence.error == -ENOENT ? -ESRCH : presence.error;
    if (!presence.channel.inode)
        return presence.has_library ? -EAGAIN : -ENOENT;
    if (has_connection(connections, presence.channel.inode))
        return 0;

    int fd = agent_open_channel(pid, &presence);
    if (fd < 0)
        return fd;

    int error = add(connections, pid, fd);
    close(fd);
    return error;
}

bool connections_have_hooks(const struct connections *connections, pid_t pid)
{
    array_for_each(connection, &connections->open) {
        if (connection_pid(*connection) == pid && connection_has_hooks(*connection))
            return true;
    }
    return false;
}

void connections_remove(struct connections *connections, pid_t pid)
{
    *array_append(&connections->leaving) = pid;
}

void connections_switch(struct connections *connections, bool on)
{
    connections->is_on = on;
    array_for_each(connection, &connections->open)
        connection_switch(*connection, on);
}

/* After an exec, the new program may have handed over its channel before we hear that the old one left. */
static bool has_process_left(const struct connections *connections, const struct agent_connection *connection,
                             bool sweeps)
{
    pid_t pid = connection_pid(connection);
    bool may_have_left = false;

    array_for_each(leaving, &connections->leaving)
        may_have_left |= *leaving == pid;
    if (may_have_left) {
        struct agent_presence presence = agent_look_for(pid);

        if (!presence.error)
            return presence.channel.inode != connection_inode(connection);
    }
    return (sweeps || may_have_left) && !proc_live_thread(pid);
}

/* The stream may call connections_remove(), but nothing else here. */
void connections_drain(struct connections *connections, struct stream *stream)
{
    uint64_t now = monotonic_ns();
    bool sweeps = now - connections->swept_at >= SWEEP_NS;
    size_t kept = 0, leaving = connections->leaving.count;

    listener_answer(connections->listener, take_handover, &(struct draining){connections, stream});
    array_for_each(connection, &connections->open) {
        bool has_left = has_process_left(connections, *connection, sweeps);

        connection_drain(*connection, has_left, stream);
        if (has_left)
            connection_close(*connection);
        else
            connections->open.items[kept++] = *connection;
    }
    connections->open.count = kept;
    if (connections->leaving.count == leaving)
        connections->leaving.count = 0;
    if (sweeps)
        connections->swept_at = now;
}

void connections_close(struct connections *connections)
{
    array_for_each(connection, &connections->open)
        connection_close(*connection);
    free(connections->open.items);
    free(connections->leaving.items);
    if (connections->listener)
        listener_close(connections->listener);
}
