/* The sockets that agents connect to: to wake the tracer, or to hand over the channel of a new process. */
#pragma once

#include <sys/types.h>

#include "lib/base/common.h"

struct agent_listener;

/* It lasts only for the call. The agent waits until that returns, though not for long. */
struct handover {
    pid_t pid;
    int fd;           /* of the channel; or -EMFILE if we had no descriptor for it */
    bool is_public;   /* it came to the public address, so we may not want it */
    const char *name; /* of the process; empty from an older agent */
};

typedef void handover_handler(void *context, const struct handover *handover);

/* NULL, with errno set, on failure. */
struct agent_listener *listener_open(void);
void listener_close(struct agent_listener *listener);
/* Listens at a public address too, and returns its number; 0 if all are taken. */
uint64_t listener_publish(struct agent_listener *listener);

uint64_t listener_number(const struct agent_listener *listener);
/* Readable when there is something to answer. */
int listener_descriptor(const struct agent_listener *listener);
void listener_answer(struct agent_listener *listener, handover_handler *take, void *context);

/* Whether the tracer with this number lives. */
bool listener_exists(uint64_t number);
