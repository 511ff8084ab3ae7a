#include "capture/agent/link.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "capture/agent/door.h"
#include "capture/agent/ring.h"
#include "capture/agent/tids.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/time_namespace.h"
#include "lib/base/units.h"

struct link {
    struct channel *channel;
    size_t room_for_ring;
    ino_t inode;
    struct seat *seat, ours;
    struct ring_reader reader;
    bool is_on, has_gap, is_in_other_namespace;
    uint32_t news_said;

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
        if (channel_size(room) == (size_t)status->st_size)
            return room;
    }
    return 0;
}

/* Our own first, then a free one, then that of a tracer that was killed. */
static struct seat *take_seat(struct channel *channel, uint64_t tracer, bool *is_inherited)
{
    for (int pass = 0; pass < 3; pass++) {
        for (struct seat *seat = channel->seats; seat < channel->seats + CHANNEL_SEATS; seat++) {
            uint64_t owner = SHARED_LOAD(&seat->tracer);
            bool will_do = pass == 0 ? owner == tracer : pass == 1 ? !owner : !door_exists(owner);

            *is_inherited = pass == 0;
            if (will_do && SHARED_REPLACE(&seat->tracer, &owner, tracer))
                return seat;
        }
    }
    return NULL;
}

static void translate(struct stream *stream, const struct event *event)
{
    struct link *link = CONTAINER_OF(stream, struct link, translator);
    struct event head = *event;

    if (!event_is_note(event))
        head.tid = tids_translate(&link->tids, head.pid, head.tid);
    stream_send(link->next, &head, event->data, event->data_size);
}

/* The agent's word comes first, since its process may have ended. */
static int64_t clock_offset_of(const struct channel *channel, pid_t pid)
{
    int64_t offset = monotonic_offset_ns();

    if (SHARED_LOAD(&channel->news) & NEWS_KNOWS_CLOCK)
        return SHARED_LOAD(&channel->clock_offset);
    if (!time_namespace_offset(pid, &offset))
        say("warning: process %d is in a time namespace whose offset /proc does not show, so its times may "
            "be "
            "wrong.",
            pid);
    return offset;
}

static int sit_down(struct link *link, pid_t pid)
{
    struct channel *channel = link->channel;
    uint64_t magic = SHARED_LOAD(&channel->magic);
    bool is_inherited;

    if (magic != CHANNEL_MAGIC)
        return magic ? -EPROTO : -EAGAIN;
    link->seat = take_seat(channel, link->ours.tracer, &is_inherited);
    if (!link->seat)
        return -EBUSY;

    int number = link->seat - channel->seats;
    uint64_t size_in_use = is_inherited ? SHARED_LOAD(&link->seat->ring_size) : 0;
    link->is_on = size_in_use >= RING_SIZE_LEAST && !(size_in_use & (size_in_use - 1));
    link->ours.ring_size = MIN(link->is_on ? size_in_use : link->ours.ring_size, link->room_for_ring);
    link->reader = (struct ring_reader){
        &channel->rings[number], channel_words(channel, link->room_for_ring, number),
        link->ours.ring_size / sizeof(uint64_t), .pid = pid, .clock_offset = clock_offset_of(channel, pid)};
    link->is_in_other_namespace = SHARED_LOAD(&channel->pid) != (uint32_t)pid;
    if (!link->is_on)
        link_switch(link, false);
    return 0;
}

static int map_channel(struct link *link, int fd)
{
    struct stat status;

    link->room_for_ring = find_room(fd, &status);
    if (!link->room_for_ring)
        return -EPROTO;
    link->inode = status.st_ino;
    link->channel = mmap(NULL, channel_size(link->room_for_ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return link->channel == MAP_FAILED ? -errno : 0;
}

static void free_seat(const struct link *link, int number)
{
    SHARED_STORE(&link->channel->seats[number].ring_size, 0);
    madvise(channel_words(link->channel, link->room_for_ring, number), link->room_for_ring, MADV_REMOVE);
    SHARED_STORE(&link->channel->seats[number].tracer, 0);
}

bool link_pass_seat(pid_t pid, int fd, uint64_t from, uint64_t to, uint64_t since)
{
    struct link link = {0};
    bool given = false;

    if (!from || map_channel(&link, fd) != 0)
        return false;
    for (int i = 0; i < CHANNEL_SEATS; i++) {
        if (SHARED_LOAD(&link.channel->seats[i].tracer) != from)
            continue;
        if (to && SHARED_LOAD(&link.channel->rings[i].read_at) - clock_offset_of(link.channel, pid) >= since)
            given |= SHARED_REPLACE(&link.channel->seats[i].tracer, &(uint64_t){from}, to);
        else
            free_seat(&link, i);
    }
    munmap(link.channel, channel_size(link.room_for_ring));
    return given;
}

int link_open(struct link **result, pid_t pid, int fd, struct seat wanted)
{
    struct link *link = allocate(sizeof(*link));

    *link = (struct link){.ours = wanted, .translator.take = translate};
    int error = map_channel(link, fd);
    if (error) {
        free(link);
        return error;
    }
    error = sit_down(link, pid);
    if (error)
        link_close(link);
    else
        *result = link;
    return error;
}

static bool is_still_ours(const struct link *link)
{
    return link->seat && SHARED_LOAD(&link->seat->tracer) == link->ours.tracer;
}

void link_close(struct link *link)
{
    if (is_still_ours(link))
        free_seat(link, link->seat - link->channel->seats);
    munmap(link->channel, channel_size(link->room_for_ring));
    tids_free(&link->tids);
    free(link);
}

pid_t link_pid(const struct link *link)
{
    return link->reader.pid;
}

ino_t link_inode(const struct link *link)
{
    return link->inode;
}

bool link_has_hooks(const struct link *link)
{
    return link->news_said & NEWS_HOOKED_RUNTIME;
}

bool link_is_on(const struct link *link)
{
    return link->is_on;
}

bool link_wake_late(struct link *link)
{
    static bool said;

    link_switch(link, true);
    /* The agent must see the seat before we see that it has made no call. */
    uint32_t news = __atomic_fetch_or(&link->channel->news, 0, __ATOMIC_SEQ_CST);
    link->has_gap = !(news & NEWS_NO_CALLS_YET);
    if (said || (news & NEWS_GREETS))
        return link->has_gap;
    said = true;
    say("process %d has an older agent, so its first tasks may be missing, and short programs with that "
        "agent "
        "may not be seen.\n"
        "  Preload the libbputraced-agent.so of this version.",
        link_pid(link));
    return link->has_gap;
}

void link_switch(struct link *link, bool on)
{
    if (on && !link->is_on)
        ring_skip_all(&link->reader);
    link->is_on = on;
    if (is_still_ours(link))
        SHARED_STORE(&link->seat->ring_size, on ? link->ours.ring_size : 0);
}

static void say_news(struct link *link)
{
    uint32_t fresh = SHARED_LOAD(&link->channel->news) & ~link->news_said;

    link->news_said |= fresh;
    if (fresh & TROUBLE_READ_ONLY)
        say("process %d may not change the protection of its memory, so some calls are not seen.\n"
            "  If it is a service, turn off MemoryDenyWriteExecute.",
            link_pid(link));
    if (fresh & TROUBLE_TOO_MANY_HOOKS)
        say("process %d has more operators or callbacks than the agent has hooks; the rest are not shown.",
            link_pid(link));
    if (fresh & TROUBLE_DIRECT_CALLS)
        say("some direct calls inside the runtime of process %d could not be hooked, so tasks may lack "
            "steps.\n"
            "  Start it under the tracer:  bputraced -- CMD",
            link_pid(link));
}

void link_drain(struct link *link, bool is_last, struct stream *stream)
{
    link->next = stream;
    ring_read(&link->reader, is_last, link->is_in_other_namespace ? &link->translator : stream);
    say_news(link);
    if (link->reader.is_held_up)
        stream_note(stream, NULL, .type = NOTE_BEHIND, .time = link->reader.last_time, .pid = link_pid(link));

    /* An agent that cannot reach our socket takes a long silence for our death. */
    if (link->is_on && is_still_ours(link) && SHARED_LOAD(&link->seat->ring_size) != link->ours.ring_size) {
        link_switch(link, true);
        link->has_gap = true;
    }
    if (link->has_gap)
        stream_note(stream, NULL, .type = NOTE_GAP, .time = monotonic_ns(), .pid = link_pid(link));
    link->has_gap = false;
}
