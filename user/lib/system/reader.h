/*
 * Runs the reads that another process can stall, in a helper process that we can abandon. A thread would
 * not do: one that waits for a FUSE server cannot be killed, and would keep us from exiting.
 */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "lib/base/common.h"

#define READER_DATA_LIMIT 8192

struct reader_call {
    /* Runs in the helper. It may change `data`, and replace `*fd`, which it must then close. */
    int (*job)(void *data, int *fd);
    void *data; /* copied there and back, so it holds no pointer */
    size_t size;
    int fd;              /* lent to the job; or -1 */
    FILE *output;        /* gets what the job passes to reader_copy() */
    const char *subject; /* what is read, for the message */
};

/*
 * Returns the job's result or a negative errno; -ETIMEDOUT if it gave up, which it says. `opened`, unless
 * NULL, gets the descriptor that the job left, or -1.
 */
int reader_run(const struct reader_call *call, int *opened);

/* For a forked child that can itself be abandoned: from now on, it runs the jobs with no helper. */
void reader_work_directly(void);

/* Whether this child of ours is a helper, even an abandoned one. */
bool reader_is_helper(pid_t pid);

/* What can stall as a whole. */
enum resource {
    RESOURCE_MEMORY,   /* of a process */
    RESOURCE_MAPPINGS, /* of a process */
    RESOURCE_PATHS,    /* as a process resolves them; id 0 is our own process */
    RESOURCE_MOUNT,
};

/* For jobs. Names what is touched next. False if that stalled lately: the job then returns -ETIMEDOUT. */
bool reader_may_touch(enum resource resource, long id);
/* For jobs. Sends up to `limit` bytes to the caller's output. Returns 0, or an error if none came. */
int reader_copy(int fd, uint64_t limit);
