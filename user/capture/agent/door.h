/* The sockets at which agents knock: to wake the tracer, or to hand over the channel of a new process. */
#pragma once

#include <sys/types.h>

#include "lib/base/common.h"

struct door;

/* It lasts only for the call. The agent waits until that returns, though not for long. */
struct handover {
    pid_t pid;
    int fd;           /* of the channel; or -EMFILE if we had no descriptor for it */
    bool is_public;   /* it came to the public address, so we may not want it */
    const char *name; /* of the process; empty from an older agent */
};

typedef void handover_handler(void *context, const struct handover *handover);

/* NULL, with errno set, on failure. */
struct door *door_open(void);
void door_close(struct door *door);
/* Listens at a public address too, and returns its number; 0 if all are taken. */
uint64_t door_publish(struct door *door);

uint64_t door_number(const struct door *door);
/* Readable when there is something to answer. */
int door_descriptor(const struct door *door);
void door_answer(struct door *door, handover_handler *take, void *context);

/* Whether the tracer with this number lives. */
bool door_exists(uint64_t number);
