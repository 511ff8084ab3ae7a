/* Pairs a thread's entries with their returns by the stack pointer, which exceptions and coroutines keep
 * right. */
#pragma once

#include "sources/bpu/state.h"

/* The result is valid until the thread's next entry or return. */
struct open_call *call_enter(struct thread *thread, const struct event *event, uint64_t now,
                             uint64_t subject);
/* Fills in `call`; false if its entry was not seen, or if it is an inner one. */
bool call_leave(struct thread *thread, const struct event *event, struct open_call *call);
/* The innermost of that type that the thread is in, or NULL. */
const struct open_call *call_around(const struct thread *thread, unsigned type);

void calls_note_loss(struct program *program);
/* Sends it as an ITEM_CALL that ends now, if the process is chosen. */
void call_send(const struct program *program, const struct thread *thread, const struct open_call *call,
               enum call_kind kind, int32_t status, const char *detail);

static inline int32_t returned_status(const struct event *event)
{
    return (int32_t)event->value[0];
}
