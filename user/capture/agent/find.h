/* Looks for the agent in a process, through /proc. Whoever may read its memory may also trace it. */
#pragma once

#include "lib/system/proc.h"

struct sighting {
    int error;              /* a negative errno if the process's mappings cannot be read */
    bool has_runtime;       /* by the names of its files */
    bool has_library;       /* it makes its channel a moment after it is loaded */
    struct mapping channel; /* with no path; the inode is 0 if there is none */
};

struct sighting agent_look_for(pid_t pid);
/* Opens the channel for writing. Returns a descriptor or a negative errno. */
int agent_open_channel(pid_t pid, const struct sighting *sighting);

static inline bool agent_is_in(pid_t pid)
{
    struct sighting sighting = agent_look_for(pid);

    return sighting.has_library || sighting.channel.inode;
}
