/* Turns the calls for shared memory into stages, and counts the bytes that each process holds. */
#include "sources/memory/memory.h"

#include <stdlib.h>

#include "model/decoder/state.h"
#include "model/stage.h"

/* For each process. Later allocations are shown and not counted. */
#define BLOCK_LIMIT 32768
/* No board has more, so a larger size was misread. The limit also keeps the sum from overflowing. */
#define BYTES_LIMIT (1ULL << 36)
#define FLAG_INVALIDATE 1

struct process_blocks {
    struct table by_address, by_fd;
    uint64_t live_bytes;
    bool is_partial;          /* it may hold memory that we did not see it allocate */
    const char *counter_name; /* it is chosen once, so that the counter stays on one row */
};

/* The outermost memory call of a thread. The libraries make the inner ones on its behalf. */
struct memory_call {
    struct stage stage;
    struct block block;          /* what it frees, or what an inner call allocated */
    uint64_t function, entry_sp; /* 0 once it has returned */
};

static const char *const general_names[] = {[STAGE_ALLOCATE] = "allocate shared memory",
                                            [STAGE_FLUSH] = "flush shared memory",
                                            [STAGE_INVALIDATE] = "invalidate shared memory",
                                            [STAGE_FREE] = "free shared memory"};

static enum stage_role role_of(const struct event *event)
{
    if (is_allocation(event->type))
        return STAGE_ALLOCATE;
    if (event->type == EVENT_TENSOR_FREE || event->type == EVENT_ION_FREE)
        return STAGE_FREE;
    if (event->type == EVENT_TENSOR_FLUSH)
        return event->value[BUFFER_OPTION] == FLAG_INVALIDATE ? STAGE_INVALIDATE : STAGE_FLUSH;
    return event->type == EVENT_ION_FLUSH ? STAGE_FLUSH : STAGE_INVALIDATE;
}

static void remove_block(struct process_blocks *blocks, struct block *block)
{
    if (!block)
        return;
    if (table_get(&blocks->by_fd, 0, block->fd) == block)
        table_remove(&blocks->by_fd, 0, block->fd);
    blocks->live_bytes -= block->bytes;
    free(table_remove(&blocks->by_address, 0, block->address));
}

static void add_block(struct process_blocks *blocks, const struct block *new)
{
    /* If the address is in use again, we missed a free. */
    remove_block(blocks, table_get(&blocks->by_address, 0, new->address));
    if (!new->address || new->bytes > BYTES_LIMIT || table_count(&blocks->by_address) == BLOCK_LIMIT)
        return;

    struct block *block = allocate(sizeof(*block));
    *block = *new;
    table_put(&blocks->by_address, 0, block->address, block);
    if (block->fd > 0)
        table_put(&blocks->by_fd, 0, block->fd, block);
    blocks->live_bytes += block->bytes;
}

static void send_counter(struct live_process *process)
{
    struct process_blocks *blocks = state_of(process, &memory_source);

    if (!blocks->counter_name)
        blocks->counter_name = blocks->is_partial ? PARTIAL_MEMORY_COUNTER : MEMORY_COUNTER;
    sink_send(process->decoder->sink, ITEM_COUNTER,
              .counter = &(struct counter){COUNTER_MEMORY, process->pid, blocks->counter_name,
                                           process->decoder->now, 1000 * blocks->live_bytes});
}

static bool is_in_memory_call(const struct live_thread *thread, uint64_t entry_sp)
{
    array_for_each(call, &thread->calls) {
        if (call->type >= EVENT_TENSOR_ALLOCATE && call->type <= EVENT_ION_INVALIDATE && !call->before_loss &&
            call->entry_sp > entry_sp)
            return true;
    }
    return false;
}

static void find_buffer(struct process_blocks *blocks, struct memory_call *call, const struct event *event)
{
    struct stage *stage = &call->stage;
    bool has_fd = !event->value[BUFFER_ADDRESS] && event->type != EVENT_TENSOR_FREE &&
                  event->type != EVENT_TENSOR_FLUSH;
    struct block *block = has_fd ? table_get(&blocks->by_fd, 0, event->value[BUFFER_OPTION])
                                 : table_get(&blocks->by_address, 0, event->value[BUFFER_ADDRESS]);

    stage->address = block ? block->address : event->value[BUFFER_ADDRESS];
    stage->physical = block ? block->physical : event->value[BUFFER_PHYSICAL];
    stage->bytes = event->value[BUFFER_BYTES];
    if (!block || stage->role != STAGE_FREE)
        return;
    /* Now, because another thread may be given the address before this call returns. */
    call->block = *block;
    stage->bytes = block->bytes;
    stage->caller = block->caller;
    remove_block(blocks, block);
}

static void enter(struct live_process *process, struct live_thread *thread, const struct event *event)
{
    struct memory_call *call = state_of(thread, &memory_source);
    struct open_call *open = call_enter(thread, event, event->value[BUFFER_FUNCTION]);
    enum stage_role role = role_of(event);

    open->is_stage = true;
    /* After a tail call, the inner function's return stands for both. */
    bool is_tail_call = call->entry_sp == open->entry_sp && call->function != open->subject &&
                        call->stage.role == role && call->stage.begin >= process->watched_since;
    if (is_tail_call || is_in_memory_call(thread, event->entry_sp))
        return;
    *call = (struct memory_call){{role, .track = {process->pid, thread->tid}, .begin = open->begin},
                                 .function = open->subject,
                                 .entry_sp = open->entry_sp};
    call->stage.name = address_name(process, NOTE_ADDRESS_NAME, open->subject) ?: general_names[role];
    if (role == STAGE_ALLOCATE) {
        call->stage.caller =
            address_name(process, NOTE_ADDRESS_NAME, caller_address(event)) ?: UNKNOWN_CALLER;
        call->stage.bytes = event->value[ALLOCATE_BYTES];
    } else {
        find_buffer(state_of(process, &memory_source), call, event);
    }
}

static void finish_allocation(struct process_blocks *blocks, struct memory_call *call,
                              const struct event *event)
{
    struct block found[PLANE_LIMIT];
    size_t count = memory_read_blocks(event, found);

    /* With uprobes, an inner call of the same type uses up the saved pointer. */
    if (!found[0].address)
        found[0] = call->block;
    found[0].bytes = found[0].bytes ?: call->stage.bytes;
    if (found[0].address == call->block.address && !found[0].fd)
        found[0].fd = call->block.fd;
    call->stage.address = found[0].address;
    call->stage.physical = found[0].physical;
    call->stage.bytes = 0;
    for (size_t i = 0; i < count; i++) {
        found[i].caller = call->stage.caller;
        call->stage.bytes += found[i].bytes;
        add_block(blocks, &found[i]);
    }
}

static void finish(struct live_process *process, struct memory_call *call, const struct event *event,
                   bool is_nested)
{
    struct process_blocks *blocks = state_of(process, &memory_source);
    struct stage *stage = &call->stage;
    bool changes_count = stage->role == STAGE_ALLOCATE || stage->caller;

    call->function = call->entry_sp = 0;
    stage->end = process->decoder->now;
    stage->error = memory_error_name((int32_t)event->value[0]);
    if (stage->role == STAGE_ALLOCATE && !stage->error)
        finish_allocation(blocks, call, event);
    if (stage->role == STAGE_FREE && stage->error)
        add_block(blocks, &call->block);
    if (!is_nested)
        stage_send(process->decoder->sink, stage);
    else if (changes_count)
        stage_send_nested(process->decoder->sink, stage);
    /* The counter's name tells a reader that earlier memory is missing, even if all we see is its free. */
    if (changes_count || (stage->role == STAGE_FREE && !is_nested))
        send_counter(process);
}

static void leave(struct live_process *process, struct live_thread *thread, const struct event *event)
{
    struct memory_call *call = state_of(thread, &memory_source);
    struct block inner[PLANE_LIMIT];
    struct open_call open;

    if (!call_leave(thread, event, &open) || open.before_loss)
        return;
    if (call->entry_sp == open.entry_sp)
        finish(process, call, event, call_is_nested(thread, &open));
    else if (is_allocation(open.type) && call->stage.role == STAGE_ALLOCATE &&
             memory_read_blocks(event, inner))
        call->block = inner[0];
}

static void note_gap(struct live_process *process)
{
    ((struct process_blocks *)state_of(process, &memory_source))->is_partial = true;
}

static void take_event(struct live_process *process, struct live_thread *thread, const struct event *event)
{
    if (!process->chosen)
        note_gap(process);
    else if (event->type & EVENT_RETURN)
        leave(process, thread, event);
    else
        enter(process, thread, event);
}

static void begin_process(struct live_process *process, bool seen_from_start)
{
    if (!seen_from_start)
        note_gap(process);
}

static uint32_t end_process(struct live_process *process, uint64_t time)
{
    struct process_blocks *blocks = state_of(process, &memory_source);

    if (process->has_exited && blocks->counter_name)
        sink_send(process->decoder->sink, ITEM_INSTANT,
                  .annotation = &(struct annotation){
                      CATEGORY_STAGE, MEMORY_RELEASED, {process->pid, 0}, .begin = time});
    table_clear(&blocks->by_fd, NULL);
    table_clear(&blocks->by_address, free);
    return 0;
}

const struct source memory_source = {
    .probes = &memory_probes,
    .look_up = memory_look_up,
    .lookup_state_size = sizeof(unsigned),
    .types = {{EVENT_TENSOR_ALLOCATE, EVENT_ION_INVALIDATE}},
    .process_state_size = sizeof(struct process_blocks),
    .thread_state_size = sizeof(struct memory_call),
    .take_event = take_event,
    .begin_process = begin_process,
    .end_process = end_process,
    .note_gap = note_gap,
};
