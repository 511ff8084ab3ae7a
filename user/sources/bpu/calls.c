#include "sources/bpu/calls.h"

#include <string.h>

#include "sources/bpu/errors.h"

#define DEPTH_LIMIT 256
/* Frames further apart than this are taken to lie on different stacks. */
#define SAME_STACK_BYTES 4096

static void remove_call(struct thread *thread, struct open_call *call)
{
    memmove(call, call + 1, (thread->calls.items + --thread->calls.count - call) * sizeof(*call));
}

/* An exception or a longjmp leaves a call without a return; so does a lost event. */
static bool has_been_left(const struct open_call *call, const struct event *event)
{
    if (call->type == EVENT_PROBE || event->type == EVENT_PROBE)
        return call->type == event->type && call->entry_sp == event->entry_sp &&
               (!call->may_tail_call || call->subject == event->value[0]);
    return call->entry_sp == event->entry_sp || call->before_loss;
}

struct open_call *call_enter(struct thread *thread, const struct event *event, uint64_t now, uint64_t subject)
{
    struct open_call call = {.type = event->type,
                             .entry_sp = event->entry_sp,
                             .begin = now,
                             .subject = subject,
                             .task_id = NO_TASK};

    for (size_t i = thread->calls.count; i-- > 0;) {
        if (has_been_left(&thread->calls.items[i], event) || (i == 0 && thread->calls.count == DEPTH_LIMIT))
            remove_call(thread, &thread->calls.items[i]);
    }

    const struct open_call *outer = call_around(thread, event->type);
    call.is_inner = outer && event->type != EVENT_PROBE && outer->subject == subject &&
                    outer->entry_sp - event->entry_sp < SAME_STACK_BYTES;
    call.may_tail_call = event->type == EVENT_PROBE && event->value[1];
    *array_append(&thread->calls) = call;
    return &thread->calls.items[thread->calls.count - 1];
}

bool call_leave(struct thread *thread, const struct event *event, struct open_call *call)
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

const struct open_call *call_around(const struct thread *thread, unsigned type)
{
    for (size_t i = thread->calls.count; i-- > 0;) {
        const struct open_call *call = &thread->calls.items[i];

        if (call->type == type && !call->is_inner && !call->before_loss)
            return call;
    }
    return NULL;
}

static bool mark_calls(void *context, uint64_t group, uint64_t tid, void *value)
{
    struct thread *thread = value;

    (void)context, (void)group, (void)tid;
    array_for_each(call, &thread->calls)
        call->before_loss = true;
    thread->last_result = 0;
    return false;
}

void calls_note_loss(struct program *program)
{
    table_sweep(&program->threads, mark_calls, NULL);
}

void call_send(const struct program *program, const struct thread *thread, const struct open_call *call,
               enum call_kind kind, int32_t status, const char *detail)
{
    /* After a loss, the return may be that of a later call. */
    if (program->chosen && !call->before_loss)
        sink_send(program->decoder->sink, ITEM_CALL,
                  .call = &(struct call){kind, program->pid, thread->tid, call->begin, now_of(program),
                                         call->task_id, error_name(status), detail});
}
