/* The processes that we should have traced and could not, or only in part. Each is counted once. */
#pragma once

#include <sys/types.h>

#include "lib/base/table.h"
#include "model/stream.h"

struct missed {
    struct table pids;
    uint64_t count, sent;
};

/* `reason` is a sentence for the terminal; NULL if the caller has said it. */
void missed_add(struct missed *missed, pid_t pid, const char *reason);
/* The same, if `error` is the negative errno of a lack of descriptors; else false. */
bool missed_add_if_no_descriptor(struct missed *missed, pid_t pid, int error);
/* Whether we have the few descriptors that looking into a process takes. If not, it is added. */
bool missed_check_descriptors(struct missed *missed, pid_t pid);
bool missed_has(const struct missed *missed, pid_t pid);
/* Sends a NOTE_LOSS for those that were added since the last call. */
void missed_send(struct missed *missed, struct stream *stream);
void missed_free(struct missed *missed);
