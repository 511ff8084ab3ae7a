#include "agent/notify.h"

#include <poll.h>
#include <sys/prctl.h>

#include "agent/system.h"
#include "channel.h"

/* For all tracers together, and at most twice in the life of a program. */
#define OFFER_WAIT_NS (100 * NS_PER_MS)
/* A tracer with --probe reads the symbols of the new libraries first. */
#define ROWS_WAIT_NS (2 * NS_PER_S)

/* Anyone can take a public address, or that of a tracer that has ended. */
static bool is_trusted(int connection)
{
    struct ucred peer = {.uid = -1};
    socklen_t size = sizeof(peer);

    QUIET_SYSCALL(getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer.uid == 0 || peer.uid == QUIET_SYSCALL(geteuid, 0);
}

static bool pass_descriptor(int connection, int fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(fd))];
    } control = {{.cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    char name[EVENT_NAME_SIZE] = "";
    struct msghdr message = {.msg_iov = &(struct iovec){name, sizeof(name)},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};

    __builtin_memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    QUIET_SYSCALL(prctl, PR_GET_NAME, name);
    return QUIET_SYSCALL(sendmsg, connection, &message, MSG_NOSIGNAL) > 0;
}

/* Returns a descriptor or a negative errno. */
static int connect_to(uint64_t tracer)
{
    struct sockaddr_un address;
    socklen_t size = tracer_address(tracer, &address);
    int connection = QUIET_SYSCALL(socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int error = connection < 0 ? 0 : QUIET_SYSCALL(connect, connection, &address, size);

    if (error)
        QUIET_SYSCALL(close, connection);
    return error ? error : connection;
}

bool notify_tracer(uint64_t tracer, int fd)
{
    int connection = connect_to(tracer);

    if (connection < 0)
        return connection != -ECONNREFUSED;
    if (fd >= 0 && is_trusted(connection))
        pass_descriptor(connection, fd);
    QUIET_SYSCALL(close, connection);
    return true;
}

/* A tracer answers by closing the connection. */
static bool await_answer(int connection, uint64_t deadline)
{
    int result;

    do {
        uint64_t ns = elapsed(clock_now(), deadline);
        struct timespec left = {ns / NS_PER_S, ns % NS_PER_S};

        result = QUIET_SYSCALL(ppoll, &(struct pollfd){connection, POLLIN, 0}, 1, &left, NULL, 0);
    } while (result == -EINTR);
    return result > 0;
}

bool ask_tracer(uint64_t tracer, int fd)
{
    int connection = connect_to(tracer);

    if (connection < 0)
        return false;

    bool has_answered = is_trusted(connection) && pass_descriptor(connection, fd) &&
                        await_answer(connection, clock_now() + ROWS_WAIT_NS);
    QUIET_SYSCALL(close, connection);
    return has_answered;
}

unsigned offer_to_tracers(int fd)
{
    int connections[PUBLIC_ADDRESSES + 1];
    unsigned silent = 0;

    for (int number = 1; number <= PUBLIC_ADDRESSES; number++) {
        int connection = connections[number] = connect_to(number);

        if (connection >= 0 && is_trusted(connection) && pass_descriptor(connection, fd))
            silent |= 1U << number;
    }

    uint64_t deadline = clock_now() + OFFER_WAIT_NS;
    for (int number = 1; number <= PUBLIC_ADDRESSES; number++) {
        if ((silent & 1U << number) && await_answer(connections[number], deadline))
            silent &= ~(1U << number);
        if (connections[number] >= 0)
            QUIET_SYSCALL(close, connections[number]);
    }
    return silent;
}
