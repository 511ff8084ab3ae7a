/* A task's result is not always picked up by its own thread, before that turns to the next frame. */
#include "analysis/frames/state.h"

/* A search for a task looks at this many frames. */
#define SEARCH_LIMIT 64
/* A thread hands a task to its waiter soon after submitting it. */
#define HANDOVER_NS NS_PER_MS

static struct frame_claim claim_by_task(const struct joiner *joiner, uint32_t pid, int64_t task_id,
                                        struct visit *handover)
{
    for (size_t i = joiner->frames.count; i-- > elapsed(SEARCH_LIMIT, joiner->frames.count);) {
        struct open_frame *frame = joiner->frames.items[i];

        array_for_each(piece, &frame->pieces) {
            if (piece->kind != KIND_TASK || piece->task_id != task_id ||
                frame->visits[piece->visit].track.pid != pid)
                continue;
            *handover = (struct visit){.active_at = piece->begin, .to = piece->begin + HANDOVER_NS};
            return (struct frame_claim){frame, piece->tie, .is_input = true, .has_parent = true,
                                        .parent = piece->visit};
        }
    }
    return (struct frame_claim){0};
}

void pickups_take_wait(struct joiner *joiner, struct frame_thread *thread, const struct action *wait)
{
    struct visit handover;
    struct frame_claim claim = claim_by_task(joiner, thread->track.pid, wait->task_id, &handover);

    if (!claim.frame)
        return;
    if (claim.frame->serial != thread->frame) {
        struct span sleep = visit_waited_for(thread, &handover, wait->stage.begin);

        if (!thread->awake_until && handover.active_at > thread->last_end)
            visit_leave_unseen(joiner, thread, thread->last_end);
        else
            visit_leave(joiner, thread, sleep.to ? sleep.from : wait->stage.begin);
        visit_enter(joiner, thread, &claim, wait);
    }
    thread->settled_end = thread->last_end = MAX(thread->last_end, wait->stage.end);
}

/* The frame's last task that `thread` submitted and waited for, or NULL. */
static const struct piece *last_awaited_task(const struct open_frame *frame, struct track thread)
{
    const struct piece *last = NULL;

    array_for_each(piece, &frame->pieces) {
        if (piece->is_awaited && frame->visits[piece->visit].track.thread == thread.thread)
            last = piece;
    }
    return last;
}

static void move_calls(struct open_frame *from, int from_visit, uint64_t since, struct open_frame *to,
                       int to_visit)
{
    size_t kept = 0;

    array_for_each(piece, &from->pieces) {
        if (piece->visit == from_visit && piece->kind != KIND_TASK && piece->tie == TIE_ORDER &&
            piece->begin >= since)
            frame_add_piece(to, *piece, to_visit);
        else
            from->pieces.items[kept++] = *piece;
    }
    from->pieces.count = kept;
}

void pickups_extend_earlier(struct joiner *joiner, const struct frame_thread *thread, struct open_frame *own)
{
    const struct visit *visit = &own->visits[thread->visit];
    const struct piece *running = last_awaited_task(own, thread->track);

    if (!running || running->end <= visit->to)
        return;
    for (uint64_t age = 1; age <= SEARCH_LIMIT; age++) {
        struct open_frame *earlier = frame_find(joiner, elapsed(age, own->serial));
        const struct piece *task = earlier ? last_awaited_task(earlier, thread->track) : NULL;

        if (!task || task->end > visit->to)
            continue;
        if (task->end > visit->from) {
            earlier->visits[task->visit].to = visit->to;
            move_calls(own, thread->visit, MAX(task->end, running->begin), earlier, task->visit);
        }
        return;
    }
}

void pickups_note_loose_task(struct frame_thread *thread)
{
    struct frame_process *process = thread->process;

    for (size_t i = 0; i < COUNT_OF(process->loose_threads); i++) {
        if (process->loose_threads[i] == thread->track.thread)
            return;
    }
    process->loose_threads[process->loose_count++ % COUNT_OF(process->loose_threads)] = thread->track.thread;
}

static struct piece *first_pending_task(const struct frame_thread *thread, struct span window)
{
    array_for_each(piece, &thread->pending) {
        if (piece->kind == KIND_TASK && piece->begin >= window.from && piece->end <= window.to)
            return piece;
    }
    return NULL;
}

/* Gives the frame the pending pieces from `first` up to the next task of its model, and drops older ones. */
static void adopt(struct frame_thread *thread, struct open_frame *frame, struct piece *first, uint64_t until)
{
    struct piece *last = first, *end = thread->pending.items + thread->pending.count;
    size_t kept = 0;

    for (struct piece *next = first + 1; next < end && next->end <= until && next->name != first->name;
         next++)
        last = next->kind == KIND_TASK ? next : last;

    int visit = visit_briefly(thread, &(struct frame_claim){frame, .tie = TIE_ORDER},
                              &(struct action){.stage.end = last->end, .time = first->begin});
    for (const struct piece *piece = first; piece < end; piece++) {
        if (piece <= last)
            frame_add_piece(frame, *piece, visit);
        else
            thread->pending.items[kept++] = *piece;
    }
    thread->pending.count = kept;
    thread->visited_at = until;
}

void pickups_adopt_loose_task(struct joiner *joiner, const struct frame_thread *ender,
                              struct open_frame *frame)
{
    struct span window = {frame->begin, frame->marked_end};
    struct frame_thread *owner = NULL;
    struct piece *oldest = NULL;

    if (frame->has_task || first_pending_task(ender, window))
        return;
    for (size_t i = 0; i < MIN(ender->process->loose_count, COUNT_OF(ender->process->loose_threads)); i++) {
        struct frame_thread *thread =
            table_get(&joiner->threads, ender->track.pid, ender->process->loose_threads[i]);
        struct piece *task = thread && !thread->names_results ? first_pending_task(thread, window) : NULL;

        if (task && (!oldest || task->begin < oldest->begin)) {
            oldest = task;
            owner = thread;
        }
    }
    if (oldest)
        adopt(owner, frame, oldest, window.to);
}
