#include "capture/agent/door.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <unistd.h>

#include "channel.h"
#include "lib/base/memory.h"
#include "lib/base/units.h"

/* Descriptors that wait in a backlog count against their user's limit, which is usually 1024. */
#define BACKLOG 1024
#define PUBLIC_BACKLOG 512
#define VISITOR_LIMIT 64
/* For a visitor, its channel, and two files of /proc. */
#define SPARE_DESCRIPTORS 4

struct visitor {
    int fd;
    bool is_public;
};

struct door {
    uint64_t number;
    int listener, public_listener;
    int wakeups;                            /* an epoll descriptor */
    int spares[SPARE_DESCRIPTORS];          /* closed while we answer, so that we always can */
    struct visitor visitors[VISITOR_LIMIT]; /* connected, and yet to speak; oldest first */
    size_t visitor_count;
};

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static void watch(struct door *door, int fd)
{
    epoll_ctl(door->wakeups, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {0}});
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

static void take_spares(struct door *door)
{
    for (int i = 0; i < SPARE_DESCRIPTORS; i++)
        door->spares[i] = fcntl(door->wakeups, F_DUPFD_CLOEXEC, 0);
}

static void close_spares(struct door *door)
{
    for (int i = 0; i < SPARE_DESCRIPTORS; i++)
        close_if_open(door->spares[i]);
}

/* Returns a descriptor or a negative errno. */
static int listen_at(struct door *door, uint64_t number, int backlog)
{
    struct sockaddr_un address;
    int fd = new_socket();

    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, tracer_address(number, &address)) == 0 &&
        listen(fd, backlog) == 0) {
        watch(door, fd);
        return fd;
    }

    int error = errno;
    close_if_open(fd);
    return -error;
}

struct door *door_open(void)
{
    struct door *door = allocate(sizeof(*door));

    /* A board that has just booted may have no entropy yet. */
    if (getrandom(&door->number, sizeof(door->number), GRND_NONBLOCK) < 0)
        door->number = monotonic_ns() << 22 ^ getpid();
    door->public_listener = -1;
    door->wakeups = epoll_create1(EPOLL_CLOEXEC);
    door->listener = door->wakeups < 0 ? -errno : listen_at(door, door->number, BACKLOG);
    take_spares(door);
    if (door->listener >= 0)
        return door;

    int error = -door->listener;
    door_close(door);
    errno = error;
    return NULL;
}

void door_close(struct door *door)
{
    for (size_t i = 0; i < door->visitor_count; i++)
        close(door->visitors[i].fd);
    close_spares(door);
    close_if_open(door->listener);
    close_if_open(door->public_listener);
    close_if_open(door->wakeups);
    free(door);
}

uint64_t door_publish(struct door *door)
{
    for (uint64_t number = 1; number <= PUBLIC_ADDRESSES; number++) {
        door->public_listener = listen_at(door, number, PUBLIC_BACKLOG);
        if (door->public_listener >= 0)
            return number;
    }
    return 0;
}

uint64_t door_number(const struct door *door)
{
    return door->number;
}

int door_descriptor(const struct door *door)
{
    return door->wakeups;
}

bool door_exists(uint64_t number)
{
    struct sockaddr_un address;
    int fd = new_socket();

    if (fd < 0)
        return true;

    bool exists = connect(fd, (struct sockaddr *)&address, tracer_address(number, &address)) == 0 ||
                  errno != ECONNREFUSED;
    close(fd);
    return exists;
}

/* The kernel says who it is, so a visitor can speak only for itself. False if it has not spoken yet. */
static bool hear(struct visitor visitor, handover_handler *take, void *context)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_LEN(sizeof(int))];
    } control = {0};
    char name[EVENT_NAME_SIZE + 1] = "";
    struct msghdr message = {.msg_iov = &(struct iovec){name, EVENT_NAME_SIZE},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control.bytes)};
    struct ucred peer;
    int fd = -EMFILE;

    if (recvmsg(visitor.fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0 && errno == EAGAIN)
        return false;
    if (control.header.cmsg_type == SCM_RIGHTS && control.header.cmsg_len == CMSG_LEN(sizeof(fd)))
        memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
    if ((fd >= 0 || (message.msg_flags & MSG_CTRUNC)) &&
        getsockopt(visitor.fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
        peer.pid > 0 && (geteuid() == 0 || peer.uid == geteuid()))
        take(context, &(struct handover){peer.pid, fd, visitor.is_public, name});
    close_if_open(fd);
    close(visitor.fd);
    return true;
}

static void keep_waiting(struct door *door, struct visitor visitor)
{
    if (door->visitor_count == VISITOR_LIMIT) {
        close(door->visitors[0].fd);
        memmove(door->visitors, door->visitors + 1, --door->visitor_count * sizeof(*door->visitors));
    }
    door->visitors[door->visitor_count++] = visitor;
    watch(door, visitor.fd);
}

static void accept_visitors(struct door *door, int listener, handover_handler *take, void *context)
{
    for (int i = 0, fd; i < BACKLOG && (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; i++) {
        struct visitor visitor = {fd, listener == door->public_listener};

        if (!hear(visitor, take, context))
            keep_waiting(door, visitor);
    }
}

void door_answer(struct door *door, handover_handler *take, void *context)
{
    size_t waiting = door->visitor_count;

    if (epoll_wait(door->wakeups, &(struct epoll_event){0}, 1, 0) == 0)
        return;
    close_spares(door);
    door->visitor_count = 0;
    for (size_t i = 0; i < waiting; i++) {
        if (!hear(door->visitors[i], take, context))
            keep_waiting(door, door->visitors[i]);
    }
    accept_visitors(door, door->listener, take, context);
    if (door->public_listener >= 0)
        accept_visitors(door, door->public_listener, take, context);
    take_spares(door);
}
