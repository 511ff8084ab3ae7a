#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "agent/system.h"
#include "timens.h"

uint64_t clock_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static ino_t inode_of(const char *path)
{
    struct stat status = {0};

    QUIET_SYSCALL(newfstatat, AT_FDCWD, path, &status, 0);
    return status.st_ino;
}

bool clock_read_offset(int64_t *offset)
{
    ino_t namespace = inode_of("/proc/self/ns/time");
    char text[TIMENS_TEXT_SIZE] = "";

    *offset = 0;
    if (namespace == TIMENS_INITIAL_INODE)
        return true;
    /* The file describes the namespace that our children get. */
    if (!namespace || namespace != inode_of("/proc/self/ns/time_for_children"))
        return false;

    int fd = QUIET_SYSCALL(openat, AT_FDCWD, "/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    QUIET_SYSCALL(read, fd, text, sizeof(text) - 1);
    QUIET_SYSCALL(close, fd);
    return timens_parse_offset(text, offset);
}
