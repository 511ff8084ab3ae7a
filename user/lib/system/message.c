#include "lib/system/message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

bool message_send(int socket, struct iovec *parts, size_t part_count, int fd)
{
    char control[CMSG_SPACE(sizeof(fd))] __attribute__((aligned)) = {0};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = part_count};

    if (fd >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof(control);
        *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &fd, sizeof(fd));
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL) >= 0;
}

ssize_t message_receive(int socket, struct iovec *parts, size_t part_count, int *fd)
{
    char control[CMSG_SPACE(sizeof(*fd))] __attribute__((aligned));
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = part_count,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);

    *fd = -1;
    if (got > 0 && CMSG_FIRSTHDR(&message))
        memcpy(fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(*fd));
    else if (got > 0 && (message.msg_flags & MSG_CTRUNC))
        *fd = -EMFILE;
    return got;
}
