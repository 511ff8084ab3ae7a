#include "agent/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "agent/system.h"
#include "channel.h"

/* Out of the way of the numbers that the program expects to get. */
#define HIGH_DESCRIPTOR 900

/* Going over the limit on file sizes would kill the program. */
static size_t allowed_room(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_FSIZE, &limit);
    for (size_t room = RING_SIZE_MOST; room >= CHANNEL_HEADER_SIZE; room /= 2) {
        if (channel_size(room) <= limit.rlim_cur)
            return room;
    }
    return 0;
}

static int create(size_t size)
{
    int fd = QUIET_SYSCALL(memfd_create, CHANNEL_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);

    if (fd < 0)
        return -1;
    if (QUIET_SYSCALL(ftruncate, fd, size) != 0 ||
        QUIET_SYSCALL(fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
        QUIET_SYSCALL(close, fd);
        return -1;
    }

    int high = QUIET_SYSCALL(fcntl, fd, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high < 0)
        return fd;
    QUIET_SYSCALL(close, fd);
    return high;
}

bool shared_file_open(struct shared_file *file)
{
    size_t room = allowed_room(), size = channel_size(room);
    int fd = room ? create(size) : -1;
    struct stat status = {0};

    if (fd < 0)
        return false;

    long memory = QUIET_SYSCALL(mmap, NULL, size, PROT_NONE, MAP_SHARED, fd, 0L);
    if (memory < 0) {
        QUIET_SYSCALL(close, fd);
        return false;
    }
    QUIET_SYSCALL(madvise, memory, size, MADV_DONTDUMP);
    QUIET_SYSCALL(fstat, fd, &status);
    *file = (struct shared_file){(void *)memory, room, fd, status.st_dev, status.st_ino};
    if (QUIET_SYSCALL(mprotect, memory, sizeof(struct channel), PROT_READ | PROT_WRITE) == 0)
        return true;
    shared_file_close(file);
    return false;
}

int shared_file_descriptor(const struct shared_file *file)
{
    struct stat status = {0};

    QUIET_SYSCALL(fstat, file->fd, &status);
    return status.st_dev == file->device && status.st_ino == file->inode ? file->fd : -1;
}

void shared_file_close(const struct shared_file *file)
{
    QUIET_SYSCALL(munmap, file->memory, channel_size(file->room_for_ring));
    if (shared_file_descriptor(file) >= 0)
        QUIET_SYSCALL(close, file->fd);
}
