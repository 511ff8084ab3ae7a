/* A tracer's slot in the channel of one process. */
#pragma once

#include <sys/types.h>

#include "channel.h"
#include "model/stream.h"

struct agent_connection;

/*
 * Takes a slot, or finds the one that `wanted.tracer` has by inheritance. `fd` stays the caller's. Returns 0;
 * or -EAGAIN if the agent is not ready, -EPROTO if this is no channel that we know, -EBUSY if all slots are
 * taken.
 */
int connection_open(struct agent_connection **result, pid_t pid, int fd, struct tracer_slot wanted);
/* Gives up the slot; the agent sleeps if it was the last. */
void connection_close(struct agent_connection *connection);
/*
 * Gives the slot that an agent keeps for the number `from` to the tracer `to`. It is freed instead if `to`
 * is 0, or if it was kept before the time `since`, for an earlier tracer at the same public address. True if
 * one was given.
 */
bool connection_pass_slot(pid_t pid, int fd, uint64_t from, uint64_t to, uint64_t since);

/* From now on the agent waits for us whenever it has new libraries, so that --probe sees their first calls.
 */
void connection_watch_libraries(struct agent_connection *connection);
/* Adds functions of --probe. Says why it fails. */
bool connection_hook_functions(struct agent_connection *connection, const uint64_t *keys, size_t count);
/* If the agent has yet to hook some: the address, in its process, of a function that does so. Else 0. */
uint64_t connection_pending_update(const struct agent_connection *connection);
/* The functions apply before the program goes on, so there is no delay to tell the user of. */
void connection_expect_no_delay(struct agent_connection *connection);

pid_t connection_pid(const struct agent_connection *connection);
ino_t connection_inode(const struct agent_connection *connection);

void connection_switch(struct agent_connection *connection, bool on);
/* Switches it on during a capture. If the process may have used the runtime unseen, it returns true, and the
 * next drain says so.
 */
bool connection_wake_late(struct agent_connection *connection);
/* Also says what the agent could not hook, once. */
void connection_drain(struct agent_connection *connection, bool is_last, struct stream *stream);
bool connection_has_hooks(const struct agent_connection *connection);
bool connection_is_on(const struct agent_connection *connection);
