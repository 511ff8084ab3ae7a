/* Pairs entries with returns by the stack pointer, which stays right across exceptions and coroutines. */
#include <string.h>

#include "model/decoder/state.h"

#define DEPTH_LIMIT 256
/* Stack frames further apart than this are taken to lie on different stacks. */
#define SAME_STACK_BYTES 4096

static void remove_call(struct live_thread *thread, struct open_call *call)
{
    memmove(call, call + 1, (thread->calls.items + --thread->calls.count - call) * sizeof(*call));
}

/* Any function can be timed, so these may recurse, end in tail calls and interleave on several stacks. */
static bool is_timed(unsigned type)
{
    return type == EVENT_PROBE || type == EVENT_TIMED_CALL;
}

/* An exception or a longjmp leaves a call without a return; so does a lost event. */
static bool has_been_left(const struct open_call *call, const struct event *event)
{
    if (is_timed(call->type) || is_timed(event->type))
        return call->type == event->type && call->entry_sp == event->entry_sp &&
               (!call->may_tail_call || call->subject == event->value[0]);
    return call->entry_sp == event->entry_sp || call->before_loss;
}

struct open_call *call_enter(struct live_thread *thread, const struct event *event, uint64_t subject)
{
    struct open_call call = {.type = event->type,
                             .entry_sp = event->entry_sp,
                             .begin = thread->seen_at,
                             .subject = subject,
                             .task_id = NO_TASK};

    for (size_t i = thread->calls.count; i-- > 0;) {
        if (has_been_left(&thread->calls.items[i], event) || (i == 0 && thread->calls.count == DEPTH_LIMIT))
            remove_call(thread, &thread->calls.items[i]);
    }

    const struct open_call *outer = call_around(thread, event->type);
    call.is_inner = outer && !is_timed(event->type) && outer->subject == subject &&
                    outer->entry_sp - event->entry_sp < SAME_STACK_BYTES;
    call.may_tail_call = is_timed(event->type) && event->value[1];
    *array_append(&thread->calls) = call;
    return &thread->calls.items[thread->calls.count - 1];
}

bool call_leave(struct live_thread *thread, const struct event *event, struct open_call *call)
{
    for (size_t i = thread->calls.count; i-- > 0;) {
        struct open_call *open = &thread->calls.items[i];

        if (open->type == (event->type & ~EVENT_RETURN) && open->entry_sp == event->entry_sp) {
            *call = *open;
            remove_call(thread, open);
            return !call->is_inner;
        }
    }
    return false;
}

bool call_is_nested(const struct live_thread *thread, const struct open_call *call)
{
    array_for_each(outer, &thread->calls) {
        if (outer->is_stage && !outer->before_loss && outer->entry_sp >= call->entry_sp)
            return true;
    }
    return false;
}

const struct open_call *call_around(const struct live_thread *thread, unsigned type)
{
    for (size_t i = thread->calls.count; i-- > 0;) {
        const struct open_call *call = &thread->calls.items[i];

        if (call->type == type && !call->is_inner && !call->before_loss)
            return call;
    }
    return NULL;
}
