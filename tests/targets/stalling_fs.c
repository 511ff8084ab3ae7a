/*
 * stalling_fs FOLDER SWITCH MOUNT: shows FOLDER at MOUNT, read-only. While the file SWITCH.read exists, no
 * read is answered; while SWITCH.all exists, nothing is.
 */
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static int folder;
static const char *switch_path;

static void stall_while(const char *suffix)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s.%s", switch_path, suffix);
    while (access(path, F_OK) == 0)
        usleep(20000);
}

static int get_status(const char *path, struct stat *status, struct fuse_file_info *info)
{
    (void)info;
    stall_while("all");
    return fstatat(folder, path + 1, status, AT_EMPTY_PATH) == 0 ? 0 : -errno;
}

static int open_or_flush(const char *path, struct fuse_file_info *info)
{
    (void)path, (void)info;
    stall_while("all");
    return 0;
}

static int read_file(const char *path, char *to, size_t size, off_t offset, struct fuse_file_info *info)
{
    (void)info;
    stall_while("all");
    stall_while("read");

    int fd = openat(folder, path + 1, O_RDONLY);
    ssize_t got = pread(fd, to, size, offset);
    close(fd);
    return got < 0 ? -EIO : (int)got;
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {
        .getattr = get_status, .open = open_or_flush, .flush = open_or_flush, .read = read_file};

    if (argc != 4)
        return 2;
    folder = open(argv[1], O_RDONLY | O_DIRECTORY);
    switch_path = argv[2];

    char *arguments[] = {argv[0], "-f", "-o", "ro,attr_timeout=0", argv[3]};
    return fuse_main(5, arguments, &operations, NULL);
}
