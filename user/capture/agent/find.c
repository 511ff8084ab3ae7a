#include "capture/agent/find.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "channel.h"
#include "model/probes.h"

#define CHANNEL_PATH "/memfd:" CHANNEL_NAME

static void notice(void *context, const struct mapping *mapping)
{
    struct agent_presence *presence = context;

    presence->has_runtime |= has_runtime_file_name(mapping->path);
    presence->has_library |= strstr(mapping->path, "libbputraced-agent") != NULL;
    if (strcmp(mapping->path, CHANNEL_PATH) == 0 && mapping->offset == 0) {
        presence->channel = *mapping;
        presence->channel.path = NULL;
    }
}

struct agent_presence agent_look_for(pid_t pid)
{
    struct agent_presence presence = {0};

    presence.error = proc_visit_files(pid, notice, &presence);
    return presence;
}

/* Without root, the way in is the descriptor that the agent keeps. */
static int open_by_descriptor(pid_t pid)
{
    pid_t thread = proc_live_thread(pid);
    pid_array fds = {0};
    int found = -EACCES;

    proc_list_descriptors(thread, &fds);
    for (size_t i = fds.count; i-- > 0 && found < 0;) {
        char path[64], target[sizeof(CHANNEL_PATH)] = "";

        snprintf(path, sizeof(path), "/proc/%d/fd/%d", thread, fds.items[i]);
        if (readlink(path, target, sizeof(target) - 1) > 0 && strcmp(target, CHANNEL_PATH) == 0)
            found = open_regular(path);
    }
    free(fds.items);
    return found;
}

int agent_open_channel(pid_t pid, const struct agent_presence *presence)
{
    struct mapping mapping = presence->channel;

    mapping.path = CHANNEL_PATH;
    int readable = proc_open_mapped(pid, &mapping);
    if (readable < 0 && (readable = open_by_descriptor(pid)) < 0)
        return readable;

    /* Only a memfd has seals, so the process cannot have root write to another file. */
    int seals = fcntl(readable, F_GET_SEALS);
    int fd = seals >= 0 && (seals & F_SEAL_SHRINK) ? reopen_for_writing(readable) : -EPROTO;
    close(readable);
    return fd;
}
