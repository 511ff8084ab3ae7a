/* The processes whose agents one tracer listens to. */
#pragma once

#include "capture/agent/connection.h"
#include "capture/agent/listener.h"
#include "lib/base/memory.h"

#define CONNECTION_LIMIT 256

struct connections {
    struct agent_listener *listener;
    struct tracer_slot slot;
    ARRAY(struct agent_connection *) open;
    ARRAY(pid_t) leaving;
    bool is_on;
    uint64_t swept_at;
    uint64_t public_number, published_at; /* 0 unless we listen at a public address */

    /* The owner sets these. `is_wanted` may call connections_add(); `error` is one of that function's. */
    bool has_probes;
    bool (*is_wanted)(struct connections *connections, pid_t pid, const char *name);
    void (*on_refusal)(struct connections *connections, pid_t pid, int error);
};

/* False, with errno set, on failure. */
bool connections_open(struct connections *connections, uint64_t ring_size);
void connections_close(struct connections *connections);

/* From now on, agents offer their channel when their process gets the runtime. False if they cannot. */
bool connections_publish(struct connections *connections);

/*
 * Returns 0, a negative errno as connection_open() does, -ENOENT if the process has no agent, or -ENOSPC if
 * there are CONNECTION_LIMIT connections.
 */
int connections_add(struct connections *connections, pid_t pid);
/* As of the last drain. */
bool connections_have_hooks(const struct connections *connections, pid_t pid);
/* The process has ended, or become another program. What it left is still read. */
void connections_remove(struct connections *connections, pid_t pid);

void connections_switch(struct connections *connections, bool on);
void connections_drain(struct connections *connections, struct stream *stream);
