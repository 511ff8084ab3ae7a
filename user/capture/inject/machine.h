/* What differs between arm64 and x86-64. Every function takes a thread that is stopped. */
#pragma once

#include "capture/inject/loader_stub.h"
#include "capture/inject/tracee.h"
#include "capture/inject/wait.h"

extern const int machine_number; /* EM_AARCH64, ... */
/* Whether a sleep goes on where it was after the loader stub, or else starts over. */
extern const bool machine_resumes_sleeps;

struct stance {
    uint64_t pc;
    bool is_at_wait; /* in the wait that was seen before it was stopped, or just back from it */
};

/*
 * Also makes a call that our stop cut short with EINTR start again. False if the loader stub could not put
 * the thread back as it is.
 */
bool machine_settle(const struct tracee *tracee, const struct wait *seen, struct stance *stance);

/* Points the thread at the loader stub, in one last step. Returns where its arguments are; 0 if nothing has
 * changed.
 */
uint64_t machine_send(const struct tracee *tracee, int memory, uint64_t code,
                      const struct stub_arguments *arguments);
