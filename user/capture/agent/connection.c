#include "capture/agent/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "capture/agent/listener.h"
#include "capture/agent/ring.h"
#include "capture/agent/table.h"
#include "capture/agent/tids.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/time_namespace.h"
#include "lib/base/units.h"
#include "lib/system/proc.h"

#define UPDATE_PATIENCE_NS (2 * NS_PER_S)

struct agent_connection {
    struct channel *channel;
    size_t room_for_ring, size;
    struct slot_rows *rows; /* NULL if the agent is too old to take any */
    ino_t inode;
    struct tracer_slot *slot, ours;
    struct ring_reader reader;
    bool is_on, has_gap, is_in_other_namespace;
    uint32_t status_reported;
    bool said_refusal, said_no_probes;
    uint32_t functions_version;  /* of the rows, when we last added a function */
    uint64_t functions_added_at; /* 0 once the user need not be told when they apply */
    bool said_pending;

    struct tids tids;
    struct stream translator, *next;
};

/* A file that can shrink, or one of huge pages, could give us SIGBUS. Returns 0 for what is no channel. */
static size_t find_room(int fd, struct stat *status)
{
    int seals = fcntl(fd, F_GET_SEALS);
    struct statfs system;

    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(fd, &system) != 0 || system.f_type != TMPFS_MAGIC ||
        fstat(fd, status) != 0)
        return 0;
    for (size_t room = RING_SIZE_MOST; room >= CHANNEL_HEADER_SIZE; room /= 2) {
        if (channel_size(room) == (size_t)status->st_size ||
            channel_size(room) - CHANNEL_ROWS_SIZE == (size_t)status->st_size)
            return room;
    }
    return 0;
}

/* Our own first, then a free one, then that of a tracer that was killed. */
static struct tracer_slot *take_slot(struct channel *channel, uint64_t tracer, bool *is_inherited)
{
    for (int pass = 0; pass < 3; pass++) {
        for (struct tracer_slot *slot = channel->slots; slot < channel->slots + CHANNEL_SLOTS; slot++) {
            uint64_t owner = SHARED_LOAD(&slot->tracer);
            bool will_do = pass == 0 ? owner == tracer : pass == 1 ? !owner : !listener_exists(owner);

            *is_inherited = pass == 0;
            if (will_do && SHARED_REPLACE(&slot->tracer, &owner, tracer))
                return slot;
        }
    }
    return NULL;
}

static void translate(struct stream *stream, const struct event *event)
{
    struct agent_connection *connection = CONTAINER_OF(stream, struct agent_connection, translator);
    struct event head = *event;

    if (!event_is_note(event))
        head.tid = tids_translate(&connection->tids, head.pid, head.tid);
    stream_send(connection->next, &head, event->data, event->data_size);
}

/* The agent's word comes first, since its process may have ended. */
static int64_t clock_offset_of(const struct channel *channel, pid_t pid)
{
    int64_t offset = monotonic_offset_ns();

    if (SHARED_LOAD(&channel->status) & STATUS_KNOWS_CLOCK)
        return SHARED_LOAD(&channel->clock_offset);
    if (!time_namespace_offset(pid, &offset))
        say("warning: process %d is in a time namespace whose offset /proc does not show, so its times may "
            "be "
            "wrong.",
            pid);
    return offset;
}

static uint32_t slot_bit(const struct agent_connection *connection)
{
    return 1U << (connection->slot - connection->channel->slots);
}

/* The agent looks at each hooked call and each load of a library. */
static uint32_t publish_rows(struct channel *channel)
{
    return __atomic_add_fetch(&channel->rows_version, 1, __ATOMIC_ACQ_REL);
}

static void withdraw_rows(struct channel *channel, int number)
{
    __atomic_fetch_and(&channel->slots_with_rows, ~(1U << number), __ATOMIC_ACQ_REL);
    __atomic_fetch_and(&channel->refused_slots, ~(1U << number), __ATOMIC_ACQ_REL);
    __atomic_fetch_and(&channel->asked_slots, ~(1U << number), __ATOMIC_ACQ_REL);
}

static void send_rows(struct agent_connection *connection, int number)
{
    struct channel *channel = connection->channel;

    if (connection->size != channel_size(connection->room_for_ring))
        return;
    withdraw_rows(channel, number);
    connection->rows = channel_rows(channel, connection->room_for_ring, number);
    memcpy(&connection->rows->table, agent_table(), agent_table_size(agent_table()));
    if (connection->rows->function_sum)
        memset(connection->rows->functions, 0, sizeof(connection->rows->functions));
    SHARED_STORE(&connection->rows->function_sum, 0);
    __atomic_fetch_or(&channel->slots_with_rows, slot_bit(connection), __ATOMIC_ACQ_REL);
    publish_rows(channel);
    /* The pages are the program's, and need not count as our resident memory too. */
    madvise(channel_rows(channel, connection->room_for_ring, 0), CHANNEL_ROWS_SIZE, MADV_DONTNEED);
}

static int claim_slot(struct agent_connection *connection, pid_t pid)
{
    struct channel *channel = connection->channel;
    uint64_t magic = SHARED_LOAD(&channel->magic);
    bool is_inherited;

    if (magic != CHANNEL_MAGIC)
        return magic ? -EPROTO : -EAGAIN;
    connection->slot = take_slot(channel, connection->ours.tracer, &is_inherited);
    if (!connection->slot)
        return -EBUSY;

    int number = connection->slot - channel->slots;
    uint64_t size_in_use = is_inherited ? SHARED_LOAD(&connection->slot->ring_size) : 0;
    connection->is_on = size_in_use >= RING_SIZE_LEAST && !(size_in_use & (size_in_use - 1));
    connection->ours.ring_size =
        MIN(connection->is_on ? size_in_use : connection->ours.ring_size, connection->room_for_ring);
    connection->reader =
        (struct ring_reader){&channel->rings[number],
                             channel_words(channel, connection->room_for_ring, number),
                             connection->ours.ring_size / sizeof(uint64_t),
                             .pid = pid,
                             .clock_offset = clock_offset_of(channel, pid),
                             .may_rewind = SHARED_LOAD(&channel->status) & STATUS_ALLOWS_REWIND};
    connection->is_in_other_namespace = SHARED_LOAD(&channel->pid) != (uint32_t)pid;
    send_rows(connection, number);
    if (!connection->is_on)
        connection_switch(connection, false);
    return 0;
}

static int map_channel(struct agent_connection *connection, int fd)
{
    struct stat status;

    connection->room_for_ring = find_room(fd, &status);
    if (!connection->room_for_ring)
        return -EPROTO;
    connection->inode = status.st_ino;
    connection->size = status.st_size;
    connection->channel = mmap(NULL, connection->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return connection->channel == MAP_FAILED ? -errno : 0;
}

static void free_slot(const struct agent_connection *connection, int number)
{
    SHARED_STORE(&connection->channel->slots[number].ring_size, 0);
    madvise(channel_words(connection->channel, connection->room_for_ring, number), connection->room_for_ring,
            MADV_REMOVE);
    withdraw_rows(connection->channel, number);
    publish_rows(connection->channel);
    SHARED_STORE(&connection->channel->slots[number].tracer, 0);
}

bool connection_pass_slot(pid_t pid, int fd, uint64_t from, uint64_t to, uint64_t since)
{
    struct agent_connection connection = {0};
    bool given = false;

    if (!from || map_channel(&connection, fd) != 0)
        return false;
    for (int i = 0; i < CHANNEL_SLOTS; i++) {
        if (SHARED_LOAD(&connection.channel->slots[i].tracer) != from)
            continue;
        if (to &&
            SHARED_LOAD(&connection.channel->rings[i].read_at) - clock_offset_of(connection.channel, pid) >=
                since)
            given |= SHARED_REPLACE(&connection.channel->slots[i].tracer, &(uint64_t){from}, to);
        else
            free_slot(&connection, i);
    }
    munmap(connection.channel, connection.size);
    return given;
}

int connection_open(struct agent_connection **result, pid_t pid, int fd, struct tracer_slot wanted)
{
    struct agent_connection *connection = allocate(sizeof(*connection));

    *connection = (struct agent_connection){.ours = wanted, .translator.take = translate};
    int error = map_channel(connection, fd);
    if (error) {
        free(connection);
        return error;
    }
    error = claim_slot(connection, pid);
    if (error)
        connection_close(connection);
    else
        *result = connection;
    return error;
}

static bool is_still_ours(const struct agent_connection *connection)
{
    return connection->slot && SHARED_LOAD(&connection->slot->tracer) == connection->ours.tracer;
}

void connection_watch_libraries(struct agent_connection *connection)
{
    __atomic_fetch_or(&connection->channel->asked_slots, slot_bit(connection), __ATOMIC_ACQ_REL);
}

bool connection_hook_functions(struct agent_connection *connection, const uint64_t *keys, size_t count)
{
    struct slot_rows *rows = connection->rows;
    uint64_t added = 0;
    size_t done = 0;

    for (uint64_t *place; rows && done < count && (place = function_place(rows, keys[done])); done++) {
        added += SHARED_LOAD(place) ? 0 : keys[done];
        SHARED_STORE(place, keys[done]);
    }
    if (added) {
        __atomic_fetch_add(&rows->function_sum, added, __ATOMIC_ACQ_REL);
        connection->functions_version = publish_rows(connection->channel);
        connection->functions_added_at = monotonic_ns();
    }
    if (done < count && !connection->said_no_probes)
        say("--probe cannot hook its functions in process %d: %s.", connection_pid(connection),
            rows ? "there are too many.\n  Narrow the patterns"
                 : "its agent is from an older release.\n  Restart it with the libbputraced-agent.so of this "
                   "version");
    connection->said_no_probes |= done < count;
    return done == count;
}

uint64_t connection_pending_update(const struct agent_connection *connection)
{
    uint32_t applied = SHARED_LOAD(&connection->channel->applied_version);

    return (int32_t)(applied - connection->functions_version) < 0
               ? SHARED_LOAD(&connection->channel->update_function)
               : 0;
}

void connection_expect_no_delay(struct agent_connection *connection)
{
    connection->functions_added_at = 0;
}

static void report_probe_start(struct agent_connection *connection, uint64_t patience)
{
    if (!connection->functions_added_at)
        return;

    uint64_t waited = monotonic_ns() - connection->functions_added_at;
    if (!connection_pending_update(connection)) {
        say("--probe has started in process %d, at a call of the runtime or a load of a library. Calls "
            "before "
            "that, in any thread, are not shown.",
            connection_pid(connection));
        connection->functions_added_at = 0;
    } else if (waited >= patience && !connection->said_pending) {
        say("--probe has not started in process %d. Its agent takes new probes only when the program next "
            "calls the runtime or loads a library.\n  To start at once, add --inject.",
            connection_pid(connection));
        connection->said_pending = true;
    }
}

void connection_close(struct agent_connection *connection)
{
    report_probe_start(connection, 0);
    if (is_still_ours(connection))
        free_slot(connection, connection->slot - connection->channel->slots);
    munmap(connection->channel, connection->size);
    tids_free(&connection->tids);
    free(connection);
}

pid_t connection_pid(const struct agent_connection *connection)
{
    return connection->reader.pid;
}

ino_t connection_inode(const struct agent_connection *connection)
{
    return connection->inode;
}

bool connection_has_hooks(const struct agent_connection *connection)
{
    return connection->status_reported & STATUS_HOOKED_RUNTIME;
}

bool connection_is_on(const struct agent_connection *connection)
{
    return connection->is_on;
}

bool connection_wake_late(struct agent_connection *connection)
{
    static bool said;

    connection_switch(connection, true);
    /* The agent must see the slot before we see that it has made no call. */
    uint32_t status = __atomic_fetch_or(&connection->channel->status, 0, __ATOMIC_SEQ_CST);
    connection->has_gap = !(status & STATUS_NO_CALLS_YET);
    if (said || (status & STATUS_OFFERS))
        return connection->has_gap;
    said = true;
    say("process %d has an older agent, so its first tasks may be missing, and short programs with that "
        "agent "
        "may not be seen.\n"
        "  Preload the libbputraced-agent.so of this version.",
        connection_pid(connection));
    return connection->has_gap;
}

void connection_switch(struct agent_connection *connection, bool on)
{
    if (on && !connection->is_on)
        ring_skip_all(&connection->reader);
    connection->is_on = on;
    if (is_still_ours(connection))
        SHARED_STORE(&connection->slot->ring_size, on ? connection->ours.ring_size : 0);
}

static void report_status(struct agent_connection *connection)
{
    uint32_t fresh = SHARED_LOAD(&connection->channel->status) & ~connection->status_reported;

    connection->status_reported |= fresh;
    if (fresh & PROBLEM_READ_ONLY)
        say("process %d may not change the protection of its memory, so some calls are not seen.\n"
            "  If it is a service, turn off MemoryDenyWriteExecute.",
            connection_pid(connection));
    if (fresh & PROBLEM_TOO_MANY_HOOKS)
        say("process %d has more operators, callbacks or timed functions than the agent has hooks; the rest "
            "are not shown.",
            connection_pid(connection));
    if (fresh & PROBLEM_TOO_MANY_CALLERS)
        say("some timed calls of process %d are not shown: they come from about 4,000 places or more, or "
            "follow "
            "8 tail calls in a row.",
            connection_pid(connection));
    if (fresh & PROBLEM_POINTERS)
        say("process %d has pointers to timed functions that the agent cannot safely change, so calls "
            "through them are not shown.",
            connection_pid(connection));
    if (fresh & PROBLEM_SIGNED_RETURNS)
        say("the agent cannot time functions in process %d: the kernel has pointer authentication and "
            "fewer than 48 address bits.",
            connection_pid(connection));
    if (!connection->said_refusal &&
        (SHARED_LOAD(&connection->channel->refused_slots) & slot_bit(connection))) {
        connection->said_refusal = true;
        say("the agent in process %d could not take our list of probes and uses its own, so some calls may "
            "be missing.\n  Restart the program with the libbputraced-agent.so of this version.",
            connection_pid(connection));
    }
    if (fresh & PROBLEM_DIRECT_CALLS)
        say("some direct calls inside the runtime of process %d could not be hooked, so tasks may lack "
            "steps.\n"
            "  Start it under the tracer:  bputraced -- CMD",
            connection_pid(connection));
}

void connection_drain(struct agent_connection *connection, bool is_last, struct stream *stream)
{
    connection->next = stream;
    ring_read(&connection->reader, is_last,
              connection->is_in_other_namespace ? &connection->translator : stream);
    report_status(connection);
    report_probe_start(connection, UPDATE_PATIENCE_NS);
    if (connection->reader.is_held_up)
        stream_note(stream, NULL, .type = NOTE_BEHIND, .time = connection->reader.last_time,
                    .pid = connection_pid(connection));

    /* An agent that cannot reach our socket takes a long silence for our death. */
    if (connection->is_on && is_still_ours(connection) &&
        SHARED_LOAD(&connection->slot->ring_size) != connection->ours.ring_size) {
        connection_switch(connection, true);
        connection->has_gap = true;
    }
    if (connection->has_gap)
        stream_note(stream, NULL, .type = NOTE_GAP, .time = monotonic_ns(),
                    .pid = connection_pid(connection));
    connection->has_gap = false;
}
