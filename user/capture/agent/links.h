/* The processes whose agents one tracer listens to. */
#pragma once

#include "capture/agent/door.h"
#include "capture/agent/link.h"
#include "lib/base/memory.h"

#define LINK_LIMIT 256

struct links {
    struct door *door;
    struct seat seat;
    ARRAY(struct link *) open;
    ARRAY(pid_t) leaving;
    bool is_on;
    uint64_t swept_at;
    uint64_t public_number, published_at; /* 0 unless we listen at a public address */

    /* The owner sets these. `is_wanted` may call links_add(); `error` is one of that function's. */
    bool (*is_wanted)(struct links *links, pid_t pid, const char *name);
    void (*on_refusal)(struct links *links, pid_t pid, int error);
};

/* False, with errno set, on failure. */
bool links_open(struct links *links, uint64_t ring_size);
void links_close(struct links *links);

/* From now on, agents offer their channel when their process gets the runtime. False if they cannot. */
bool links_publish(struct links *links);

/*
 * Returns 0, a negative errno as link_open() does, -ENOENT if the process has no agent, or -ENOSPC if there
 * are LINK_LIMIT links.
 */
int links_add(struct links *links, pid_t pid);
/* As of the last drain. */
bool links_have_hooks(const struct links *links, pid_t pid);
/* The process has ended, or become another program. What it left is still read. */
void links_remove(struct links *links, pid_t pid);

void links_switch(struct links *links, bool on);
void links_drain(struct links *links, struct stream *stream);
