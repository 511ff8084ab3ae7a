#include "lib/base/gzip.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/base/log.h"

static int compress_file(const void *context, int to)
{
    int from = *(const int *)context;
    struct stat status;

    if (fstat(from, &status) || fchmod(to, status.st_mode & ACCESSPERMS) ||
        fchown(to, status.st_uid, status.st_gid))
        say_debug("cannot keep the owner and mode of the output: %m");

    gzFile packed = gzdopen(to, "wb1");
    char chunk[1 << 16];
    ssize_t size;

    if (!packed) {
        close(to);
        return -ENOMEM;
    }
    while ((size = read(from, chunk, sizeof(chunk))) > 0 && gzwrite(packed, chunk, size) == size)
        continue;
    int error = size == 0 ? 0 : -errno;
    if (gzclose(packed) != Z_OK && !error)
        error = errno ? -errno : -EIO;
    return error;
}

int gzip_in_place(int fd, const struct location *location)
{
    int from = open(descriptor_path(fd).text, O_RDONLY | O_CLOEXEC);

    if (from < 0)
        return -errno;

    int error = location_replace(location, compress_file, &from);
    close(from);
    return error;
}
