#include "app/service/notify.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/units.h"

void notify_send(const char *message)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;

    if (!length || length > sizeof(address.sun_path) || !strchr("/@", path[0]))
        return;
    memcpy(address.sun_path, path, length);
    if (path[0] == '@')
        address.sun_path[0] = 0;

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    if (sendto(fd, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
               offsetof(struct sockaddr_un, sun_path) + length) < 0)
        say_debug("cannot tell systemd %s: %m", message);
    close(fd);
}

uint64_t notify_watchdog_period_ns(void)
{
    const char *limit = getenv("WATCHDOG_USEC"), *watched = getenv("WATCHDOG_PID");
    int64_t us, pid;

    if (!limit || !parse_integer(limit, 1, INT64_MAX / NS_PER_US, &us))
        return 0;
    return watched && !parse_integer(watched, getpid(), getpid(), &pid) ? 0 : us * NS_PER_US / 4;
}
