/* A live capture: finds the chosen processes, keeps them probed, and gives one ordered stream of events. */
#pragma once

#include <poll.h>

#include "capture/options.h"
#include "lib/system/child.h"
#include "model/stream.h"

#define SESSION_POLL_LIMIT 32

struct session;

/*
 * Attaches, or says why it cannot and returns NULL. Nothing is captured yet, and a command is held back.
 * `options` must outlive the session, and have passed capture_check_pids(). With a command, call
 * signals_catch() first.
 */
struct session *session_open(const struct capture_options *options);
/* Sends NOTE_START, says "tracing" or "waiting", and lets the command run; false if that cannot be run. */
bool session_start(struct session *session, struct stream *stream);

/*
 * Waits until it is time to drain, or until `deadline` (monotonic; 0: none), or until one of `fds` is ready,
 * and sets their `revents`. Then sends the events that are due, and a NOTE_TICK. It waits 250 ms at most.
 */
void session_step(struct session *session, struct pollfd *fds, size_t fd_count, uint64_t deadline);
/* `stream` also gets the events of the probes as soon as they are drained, before they are held and sorted.
 */
void session_show_early(struct session *session, struct stream *stream);
/* Lets a step wait this long in place of 250 ms, while there is no process to trace and none starts. */
void session_allow_long_wait(struct session *session, uint64_t wait_ns);

/* Whether every chosen process has ended, and no other can come. */
bool session_is_over(struct session *session);
/* The command's process, or NULL. */
struct child *session_child(struct session *session);

/* Sends what is left, and NOTE_END. */
void session_stop(struct session *session, const char *reason);
/* Whether a chosen process was seen to call the runtime. */
bool session_saw_calls(const struct session *session);
/* Says the likely reason, and what to try. */
void session_explain_no_tasks(const struct session *session);
/* Removing probes takes time, so finish the outputs first. Takes NULL. */
void session_close(struct session *session);
