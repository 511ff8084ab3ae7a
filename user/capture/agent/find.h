/* Looks for the agent in a process, through /proc. Whoever may read its memory may also trace it. */
#pragma once

#include "lib/system/proc.h"

struct agent_presence {
    int error;              /* a negative errno if the process's mappings cannot be read */
    bool has_runtime;       /* by the names of its files */
    bool has_library;       /* it makes its channel a moment after it is loaded */
    struct mapping channel; /* with no path; the inode is 0 if there is none */
};

struct agent_presence agent_look_for(pid_t pid);
/* Opens the channel for writing. Returns a descriptor or a negative errno. */
int agent_open_channel(pid_t pid, const struct agent_presence *presence);

static inline bool agent_is_in(pid_t pid)
{
    struct agent_presence presence = agent_look_for(pid);

    return presence.has_library || presence.channel.inode;
}
