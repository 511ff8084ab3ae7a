/* Functions that are only timed: those that --probe names, and the library calls below. */
#include "sources/functions/functions.h"

#include "model/decoder/state.h"

/*
 * To time a library's function, add a row with the start of the file's name and the symbol, as in:
 * TIMED_CALL("libdnn", "hbSysFlushMem"),
 */
/* clang-format off */
static const struct probe_row rows[] = {
};
/* clang-format on */

static void look_up(const struct lookup *lookup)
{
    if (lookup->event->type == EVENT_TIMED_CALL && lookup->chosen)
        lookup_send_function_name(lookup, lookup->event->value[0]);
}

/*
 * A function can be both probed and a stage. Uprobes at one place fire in the same order at entry and return,
 * so the two slices would cross, which trace viewers reject.
 */
static uint64_t begin_inside_stage(const struct live_thread *thread, const struct open_call *call)
{
    array_for_each(stage, &thread->calls) {
        if (stage->is_stage && stage->entry_sp == call->entry_sp && stage->begin >= call->begin)
            return MIN(stage->begin + 1, thread->seen_at);
    }
    return call->begin;
}

static void take_event(struct live_process *process, struct live_thread *thread, const struct event *event)
{
    if (!(event->type & EVENT_RETURN)) {
        call_enter(thread, event, event->value[0]);
        return;
    }
    /* After tail calls, one return ends several functions. */
    for (struct open_call call; call_leave(thread, event, &call);) {
        struct annotation span = {.category = call.type == EVENT_PROBE ? CATEGORY_PROBE : CATEGORY_STAGE,
                                  .name = address_name(process, NOTE_ADDRESS_NAME, call.subject),
                                  .track = {process->pid, thread->tid},
                                  .begin = begin_inside_stage(thread, &call),
                                  .end = process->decoder->now};

        /* After a loss, the return may be that of a later call. */
        if (span.name && process->chosen && !call.before_loss)
            sink_send(process->decoder->sink, ITEM_SPAN, .annotation = &span);
    }
}

const struct source functions_source = {
    .probes = &(const struct probe_set){.rows = rows, .row_count = COUNT_OF(rows)},
    .look_up = look_up,
    .types = {{EVENT_PROBE, EVENT_TIMED_CALL}},
    .take_event = take_event,
};
