/* A tracer's seat in the channel of one process. */
#pragma once

#include <sys/types.h>

#include "channel.h"
#include "model/stream.h"

struct link;

/*
 * Takes a seat, or finds the one that `wanted.tracer` has by inheritance. `fd` stays the caller's. Returns 0;
 * or -EAGAIN if the agent is not ready, -EPROTO if this is no channel that we know, -EBUSY if all seats are
 * taken.
 */
int link_open(struct link **result, pid_t pid, int fd, struct seat wanted);
/* Gives up the seat; the agent sleeps if it was the last. */
void link_close(struct link *link);
/*
 * Gives the seat that an agent keeps for the number `from` to the tracer `to`. It is freed instead if `to`
 * is 0, or if it was kept before the time `since`, for an earlier tracer at the same public address. True if
 * one was given.
 */
bool link_pass_seat(pid_t pid, int fd, uint64_t from, uint64_t to, uint64_t since);

pid_t link_pid(const struct link *link);
ino_t link_inode(const struct link *link);

void link_switch(struct link *link, bool on);
/* Switches it on during a capture. If the process may have used the runtime unseen, it returns true, and the
 * next drain says so.
 */
bool link_wake_late(struct link *link);
/* Also says what the agent could not hook, once. */
void link_drain(struct link *link, bool is_last, struct stream *stream);
bool link_has_hooks(const struct link *link);
bool link_is_on(const struct link *link);
