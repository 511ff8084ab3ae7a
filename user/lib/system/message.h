/* Messages on a Unix socket, each of which can carry one descriptor. */
#pragma once

#include <sys/uio.h>

#include "lib/base/common.h"

/* `fd` may be -1. Raises no SIGPIPE. */
bool message_send(int socket, struct iovec *parts, size_t part_count, int fd);
/* Returns as recvmsg() does. `*fd` is -1 if none came, or -EMFILE if we had no room for it. */
ssize_t message_receive(int socket, struct iovec *parts, size_t part_count, int *fd);
