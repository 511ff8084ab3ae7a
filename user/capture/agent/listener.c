#include "capture/agent/listener.h"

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
#define CLIENT_LIMIT 64
/* For a client, its channel, and two files of /proc. */
#define SPARE_DESCRIPTORS 4

struct agent_client {
    int fd;
    bool is_public;
};

struct agent_listener {
    uint64_t number;
    int own_socket, public_socket;
    int wakeups;                               /* an epoll descriptor */
    int spares[SPARE_DESCRIPTORS];             /* closed while we answer, so that we always can */
    struct agent_client clients[CLIENT_LIMIT]; /* connected, and yet to speak; oldest first */
    size_t client_count;
};

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static void watch(struct agent_listener *listener, int fd)
{
    epoll_ctl(listener->wakeups, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {0}});
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

static void take_spares(struct agent_listener *listener)
{
    for (int i = 0; i < SPARE_DESCRIPTORS; i++)
        listener->spares[i] = fcntl(listener->wakeups, F_DUPFD_CLOEXEC, 0);
}

static void close_spares(struct agent_listener *listener)
{
    for (int i = 0; i < SPARE_DESCRIPTORS; i++)
        close_if_open(listener->spares[i]);
}

/* Returns a descriptor or a negative errno. */
static int listen_at(struct agent_listener *listener, uint64_t number, int backlog)
{
    struct sockaddr_un address;
    int fd = new_socket();

    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, tracer_address(number, &address)) == 0 &&
        listen(fd, backlog) == 0) {
        watch(listener, fd);
        return fd;
    }

    int error = errno;
    close_if_open(fd);
    return -error;
}

struct agent_listener *listener_open(void)
{
    struct agent_listener *listener = allocate(sizeof(*listener));

    /* A board that has just booted may have no entropy yet. */
    if (getrandom(&listener->number, sizeof(listener->number), GRND_NONBLOCK) < 0)
        listener->number = monotonic_ns() << 22 ^ getpid();
    listener->public_socket = -1;
    listener->wakeups = epoll_create1(EPOLL_CLOEXEC);
    listener->own_socket = listener->wakeups < 0 ? -errno : listen_at(listener, listener->number, BACKLOG);
    take_spares(listener);
    if (listener->own_socket >= 0)
        return listener;

    int error = -listener->own_socket;
    listener_close(listener);
    errno = error;
    return NULL;
}

void listener_close(struct agent_listener *listener)
{
    for (size_t i = 0; i < listener->client_count; i++)
        close(listener->clients[i].fd);
    close_spares(listener);
    close_if_open(listener->own_socket);
    close_if_open(listener->public_socket);
    close_if_open(listener->wakeups);
    free(listener);
}

uint64_t listener_publish(struct agent_listener *listener)
{
    for (uint64_t number = 1; number <= PUBLIC_ADDRESSES; number++) {
        listener->public_socket = listen_at(listener, number, PUBLIC_BACKLOG);
        if (listener->public_socket >= 0)
            return number;
    }
    return 0;
}

uint64_t listener_number(const struct agent_listener *listener)
{
    return listener->number;
}

int listener_descriptor(const struct agent_listener *listener)
{
    return listener->wakeups;
}

bool listener_exists(uint64_t number)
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

/* The kernel says who it is, so a client can speak only for itself. False if it has not spoken yet. */
static bool read_client(struct agent_client client, handover_handler *take, void *context)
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

    if (recvmsg(client.fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0 && errno == EAGAIN)
        return false;
    if (control.header.cmsg_type == SCM_RIGHTS && control.header.cmsg_len == CMSG_LEN(sizeof(fd)))
        memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
    if ((fd >= 0 || (message.msg_flags & MSG_CTRUNC)) &&
        getsockopt(client.fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
        peer.pid > 0 && (geteuid() == 0 || peer.uid == geteuid()))
        take(context, &(struct handover){peer.pid, fd, client.is_public, name});
    close_if_open(fd);
    close(client.fd);
    return true;
}

static void keep_waiting(struct agent_listener *listener, struct agent_client client)
{
    if (listener->client_count == CLIENT_LIMIT) {
        close(listener->clients[0].fd);
        memmove(listener->clients, listener->clients + 1,
                --listener->client_count * sizeof(*listener->clients));
    }
    listener->clients[listener->client_count++] = client;
    watch(listener, client.fd);
}

static void accept_clients(struct agent_listener *listener, int socket, handover_handler *take, void *context)
{
    for (int i = 0, fd; i < BACKLOG && (fd = accept4(socket, NULL, NULL, SOCK_CLOEXEC)) >= 0; i++) {
        struct agent_client client = {fd, socket == listener->public_socket};

        if (!read_client(client, take, context))
            keep_waiting(listener, client);
    }
}

void listener_answer(struct agent_listener *listener, handover_handler *take, void *context)
{
    size_t waiting = listener->client_count;

    if (epoll_wait(listener->wakeups, &(struct epoll_event){0}, 1, 0) == 0)
        return;
    close_spares(listener);
    listener->client_count = 0;
    for (size_t i = 0; i < waiting; i++) {
        if (!read_client(listener->clients[i], take, context))
            keep_waiting(listener, listener->clients[i]);
    }
    accept_clients(listener, listener->own_socket, take, context);
    if (listener->public_socket >= 0)
        accept_clients(listener, listener->public_socket, take, context);
    take_spares(listener);
}
