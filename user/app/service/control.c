#include "app/service/control.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define ANSWER_WITHIN_S 60

struct client {
    int fd; /* -1: the place is free */
    uint64_t arrival, ticket;
};

struct control {
    struct path_location location;
    ino_t inode;
    int listener;
    struct client clients[CLIENT_LIMIT];
    uint64_t arrivals;
    char request[32];
};

/* bind() and connect() take no descriptor of a file, but a path through /proc does the same. */
static bool make_address(struct sockaddr_un *address, int fd, const char *name)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    errno = ENAMETOOLONG;
    return snprintf(address->sun_path, sizeof(address->sun_path), "%s%s%s", descriptor_path(fd).text,
                    *name ? "/" : "", name) < (int)sizeof(address->sun_path);
}

/* Takes what path_find() returns, and closes it. Returns a descriptor or a negative errno. */
static int connect_to(int file, int flags)
{
    if (file < 0)
        return file;

    struct sockaddr_un address;
    struct timeval patience = {.tv_sec = ANSWER_WITHIN_S};
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0), result = fd < 0 ? -errno : fd;

    if (fd >= 0) {
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
        if (!make_address(&address, file, "") ||
            connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0) {
            result = -errno;
            close(fd);
        }
    }
    close(file);
    return result;
}

static void remove_dead_socket(const struct path_location *location)
{
    struct stat status = {0};
    int other = connect_to(location_find(location, &status), SOCK_NONBLOCK);

    if (other >= 0)
        close(other);
    else if (other == -ECONNREFUSED && S_ISSOCK(status.st_mode))
        location_remove(location, status.st_ino);
}

static int start_listening(struct control *control)
{
    const struct path_location *at = &control->location;
    struct sockaddr_un address;
    struct stat status;

    remove_dead_socket(at);
    control->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* The file takes its mode from the socket. */
    if (control->listener < 0 || fchmod(control->listener, 0600) != 0 ||
        !make_address(&address, at->folder, at->name) ||
        bind(control->listener, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        fstatat(at->folder, at->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return -errno;
    control->inode = status.st_ino;
    return listen(control->listener, 64) == 0 ? 0 : -errno;
}

struct control *control_open(const char *path)
{
    struct control *control = allocate(sizeof(*control));

    for (size_t i = 0; i < CLIENT_LIMIT; i++)
        control->clients[i].fd = -1;
    control->listener = -1;

    int error = path_locate(path, PATH_MAKE_FOLDERS, &control->location) ?: start_listening(control);
    if (!error)
        return control;
    say("cannot listen on %s: %s.\n  status and dump will not reach this recorder, but SIGUSR1 does. "
        "--socket names another place.",
        PRINTABLE(path), error == -EADDRINUSE ? "another recorder or file is there" : path_strerror(-error));
    control_close(control);
    return NULL;
}

static void dismiss(struct client *client)
{
    if (client->fd >= 0)
        close(client->fd);
    *client = (struct client){.fd = -1};
}

void control_close(struct control *control)
{
    if (!control)
        return;
    for (size_t i = 0; i < CLIENT_LIMIT; i++)
        dismiss(&control->clients[i]);
    if (control->inode)
        location_remove(&control->location, control->inode);
    location_close(&control->location);
    if (control->listener >= 0)
        close(control->listener);
    free(control);
}

/* A free place, or else that of the client that has kept silent for longest; NULL if all wait for us. */
static const struct client *best_place(const struct control *control)
{
    const struct client *best = NULL;

    for (const struct client *client = control->clients; client < control->clients + CLIENT_LIMIT; client++) {
        if (!client->ticket && (!best || client->arrival < best->arrival))
            best = client;
    }
    return best;
}

size_t control_fds(const struct control *control, struct pollfd fds[CONTROL_FD_LIMIT])
{
    size_t count = 0;

    if (best_place(control))
        fds[count++] = (struct pollfd){control->listener, POLLIN, 0};
    for (const struct client *client = control->clients; client < control->clients + CLIENT_LIMIT; client++) {
        if (client->fd >= 0 && !client->ticket)
            fds[count++] = (struct pollfd){client->fd, POLLIN, 0};
    }
    return count;
}

static bool admit(struct control *control)
{
    struct client *place = (struct client *)best_place(control);
    int fd = place ? accept4(control->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK) : -1;
    struct ucred peer;

    if (fd < 0)
        return false;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) != 0 ||
        (peer.uid != 0 && peer.uid != geteuid())) {
        close(fd);
        return false;
    }
    dismiss(place);
    *place = (struct client){.fd = fd, .arrival = ++control->arrivals};
    return true;
}

static struct client *next_asking(struct control *control)
{
    for (struct client *client = control->clients; client < control->clients + CLIENT_LIMIT; client++) {
        if (client->fd < 0 || client->ticket)
            continue;

        ssize_t length = recv(client->fd, control->request, sizeof(control->request) - 1, 0);
        if (length > 0) {
            control->request[length] = 0;
            return client;
        }
        if (length == 0 || errno != EAGAIN)
            dismiss(client);
    }
    return NULL;
}

struct client *control_next(struct control *control, const char **request)
{
    struct client *client = next_asking(control);

    *request = control->request;
    return client || !admit(control) ? client : next_asking(control);
}

void client_answer(struct client *client, bool succeeded, const char *text)
{
    char *packet = format_text("%c%s", succeeded ? '+' : '-', text);

    send(client->fd, packet, MIN(strlen(packet), REPLY_LIMIT), MSG_NOSIGNAL);
    free(packet);
    dismiss(client);
}

void client_wait_for(struct client *client, uint64_t ticket)
{
    client->ticket = ticket;
}

void control_answer_waiting(struct control *control, uint64_t ticket, bool succeeded, const char *text)
{
    for (size_t i = 0; i < CLIENT_LIMIT; i++) {
        if (control->clients[i].ticket == ticket)
            client_answer(&control->clients[i], succeeded, text);
    }
}

static void say_unreachable(const char *path, int error)
{
    if (error == EACCES)
        say("only root may talk to the service (%s).\n  Run this with sudo.", PRINTABLE(path));
    else if (error == ENOENT || error == ECONNREFUSED)
        say("the service is not running: nothing listens on %s.\n  To start it:  sudo systemctl start "
            "bputraced",
            PRINTABLE(path));
    else if (error == EFOREIGN)
        say("cannot use %s: %s.", PRINTABLE(path), path_strerror(error));
    else
        say("the service at %s does not answer: %s.\n  See:  journalctl -u bputraced", PRINTABLE(path),
            strerror(error));
}

char *control_ask(const char *path, const char *request)
{
    struct stat status;
    int fd = connect_to(path_find(path, &status), 0);

    if (fd < 0) {
        say_unreachable(path, -fd);
        return NULL;
    }

    char *reply = allocate(REPLY_LIMIT + 1);
    ssize_t length =
        send(fd, request, strlen(request), MSG_NOSIGNAL) < 0 ? -1 : recv(fd, reply, REPLY_LIMIT, 0);
    if (length <= 0)
        say_unreachable(path, length == 0 ? ECONNRESET : errno == EAGAIN ? ETIMEDOUT : errno);
    else if (reply[0] != '+')
        say("%s", reply + 1);
    close(fd);

    char *text = reply[0] == '+' ? copy_text(reply + 1) : NULL;
    free(reply);
    return text;
}
