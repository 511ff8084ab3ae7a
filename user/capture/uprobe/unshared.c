#include "capture/uprobe/unshared.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "lib/base/common.h"
#include "lib/base/memory.h"

static ARRAY(bool) is_unshared; /* by descriptor */
static int done[2];             /* a pipe that the child closes last */

static void before_fork(void)
{
    if (pipe2(done, O_CLOEXEC) != 0)
        done[0] = done[1] = -1;
}

static void wait_in_parent(void)
{
    int error = errno;
    char byte;

    close(done[1]);
    (void)!TEMP_FAILURE_RETRY(read(done[0], &byte, 1));
    close(done[0]);
    errno = error;
}

static void close_in_child(void)
{
    for (size_t fd = 0; fd < is_unshared.count; fd++) {
        if (is_unshared.items[fd])
            unshared_close(fd);
    }
    close(done[0]);
    close(done[1]);
}

int unshared_add(int fd)
{
    if (fd < 0)
        return fd;
    if (is_unshared.count == 0)
        pthread_atfork(before_fork, wait_in_parent, close_in_child);
    while (is_unshared.count <= (size_t)fd)
        *array_append(&is_unshared) = false;
    is_unshared.items[fd] = true;
    return fd;
}

void unshared_close(int fd)
{
    if (fd < 0)
        return;
    if ((size_t)fd < is_unshared.count)
        is_unshared.items[fd] = false;
    close(fd);
}
