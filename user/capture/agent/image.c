#include "capture/agent/image.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/base/log.h"
#include "lib/base/memory.h"

__asm__(".pushsection .rodata\n"
        ".globl agent_image, agent_image_end\n"
        "agent_image: .incbin \"libbputraced-agent.so\"\n"
        "agent_image_end:\n"
        ".popsection");

/* Nobody else may be able to put another library there. */
static bool prepare_folder(const char *folder)
{
    struct statvfs system;
    struct stat status;

    if (folder[0] != '/' || strpbrk(folder, " :$"))
        return false;
    if (mkdir(folder, 0755) == 0)
        chmod(folder, 0755); /* whatever the umask: the command may run as another user */
    return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH)) && statvfs(folder, &system) == 0 &&
           !(system.f_flag & ST_NOEXEC);
}

static bool holds_image(const char *path)
{
    size_t size = agent_image_size();
    char *bytes = allocate(size + 1);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    bool same =
        fd >= 0 && read(fd, bytes, size + 1) == (ssize_t)size && memcmp(bytes, agent_image, size) == 0;

    if (fd >= 0)
        close(fd);
    free(bytes);
    return same;
}

static bool write_image(const char *path)
{
    char *draft = format_text("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    bool written = fd >= 0 && write(fd, agent_image, agent_image_size()) == (ssize_t)agent_image_size() &&
                   fchmod(fd, 0644) == 0 && rename(draft, path) == 0;

    if (fd >= 0 && !written)
        unlink(draft);
    if (fd >= 0)
        close(fd);
    free(draft);
    return written;
}

/* Takes over `folder`. */
static char *unpack_into(char *folder)
{
    char *path = format_text("%s/libbputraced-agent-%08lx.so", folder,
                             crc32(0, (const Bytef *)agent_image, agent_image_size()));
    bool unpacked = prepare_folder(folder) && (holds_image(path) || write_image(path));

    free(folder);
    if (unpacked)
        return path;
    free(path);
    return NULL;
}

/* The file stays: the command's children can outlive us, and every exec of theirs looks for it. */
char *agent_image_unpack(void)
{
    static const char *const shared_folders[] = {"/tmp", "/var/tmp", "/dev/shm"};
    const char *own_folder = geteuid() == 0 ? "/var/cache" : getenv("XDG_RUNTIME_DIR");
    char *path = own_folder ? unpack_into(format_text("%s/bputraced", own_folder)) : NULL;

    for (size_t i = 0; !path && i < COUNT_OF(shared_folders); i++)
        path = unpack_into(format_text("%s/bputraced-agent-%u", shared_folders[i], geteuid()));
    if (!path)
        say("cannot unpack the agent: /tmp, /var/tmp and /dev/shm are all full, read-only or noexec.\n"
            "  Make room in one, or start the program with the installed libbputraced-agent.so in LD_PRELOAD "
            "and use --pid.");
    return path;
}
