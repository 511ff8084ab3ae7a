/*
 * Reads the board's files in rounds, in a child process. A thread would not do: a read that waits for a
 * driver's lock cannot be interrupted, and our process could then not end.
 */
#pragma once

#include "capture/board/sensors.h"

#define DEVICE_USER_LIMIT 256

/* The processes that have a BPU device open. */
struct device_users {
    size_t count;
    pid_t pids[DEVICE_USER_LIMIT];
    bool was_denied; /* we were not allowed to look at some process */
};

struct poll_request {
    bool finds_sensors; /* looks for new files first */
    bool finds_users;   /* if there is a BPU */
    bool saw_bpu_work;  /* a moment ago */
};

struct poll_result {
    struct poll_request request;
    struct board_sensors sensors;
    struct device_users users; /* of the last round that looked */
};

struct poller;

/* NULL if there is no memory for it. */
struct poller *poller_new(void);
void poller_free(struct poller *poller); /* takes NULL */

/* Starts a round; false if the last has not been collected, or if there can be no child. */
bool poller_start(struct poller *poller, struct poll_request request);
/* The result of the round, once, valid until the next start; NULL if it is not there within `wait_ns`. */
const struct poll_result *poller_collect(struct poller *poller, uint64_t wait_ns);
