/* When a thread turns from one frame to the next, and which of the two its calls in between belong to. */
#include "analysis/frames/state.h"

#include <string.h>

/* A thread that is woken may take this long to run. */
#define WAKE_NS (2 * NS_PER_MS)
#define CAMERAS_AT_ONCE 8

int visit_before(const struct open_frame *frame, struct track track, uint64_t time)
{
    int best = frame->visit_count ? 0 : NO_VISIT;

    for (int i = 1; i < frame->visit_count; i++) {
        const struct visit *visit = &frame->visits[i], *rival = &frame->visits[best];
        int nearness = (visit->track.pid == track.pid) - (rival->track.pid == track.pid);

        if (visit->active_at <= time && (nearness ? nearness > 0 : visit->active_at >= rival->active_at))
            best = i;
    }
    return best;
}

struct span visit_waited_for(const struct frame_thread *thread, const struct visit *visit, uint64_t time)
{
    struct span sleep, first = {0};

    /* Once the other thread has turned away, the frame is there, and a later sleep is for something else. */
    for (size_t cursor = 0;
         frame_thread_wait(thread, (struct span){thread->last_end, time}, &cursor, &sleep) &&
         sleep.to >= visit->active_at;) {
        if (!visit->to || sleep.from < visit->to)
            first = sleep;
    }
    return first;
}

/* Gives the thread's frame the pending pieces that begin before `time`. */
static void settle_pending(struct joiner *joiner, struct frame_thread *thread, uint64_t time)
{
    struct open_frame *frame = frame_find(joiner, thread->frame);
    size_t kept = 0;

    array_for_each(piece, &thread->pending) {
        if (piece->begin >= time)
            thread->pending.items[kept++] = *piece;
        else if (frame)
            frame_add_piece(frame, *piece, thread->visit);
    }
    thread->pending.count = kept;
}

/* With no next input to go by, the thread's work ends where it last went to sleep for good. */
static uint64_t last_work(const struct frame_thread *thread)
{
    struct span sleep, first = {MAX(thread->last_end, thread->awake_until), 0};

    for (size_t cursor = 0;
         frame_thread_sleep(thread, (struct span){thread->last_end, UINT64_MAX}, &cursor, &sleep);)
        first = sleep;
    return first.from;
}

void visit_leave(struct joiner *joiner, struct frame_thread *thread, uint64_t time)
{
    struct open_frame *frame = frame_find(joiner, thread->frame);

    if (thread->callback_end && (!time || time > thread->callback_end))
        time = thread->callback_end;
    settle_pending(joiner, thread, time ? time : UINT64_MAX);
    if (frame) {
        struct visit *visit = &frame->visits[thread->visit];

        visit->to = MAX(visit->from, time ? time : last_work(thread));
        frame->active_at = MAX(frame->active_at, visit->to);
        if (time)
            pickups_extend_earlier(joiner, thread, frame);
    }
    thread->frame = thread->sure_until = 0;
    thread->sees_input = false;
}

void visit_leave_unseen(struct joiner *joiner, struct frame_thread *thread, uint64_t time)
{
    struct open_frame *frame = frame_find(joiner, thread->frame);

    if (frame)
        frame->visits[thread->visit].end_unseen = true;
    visit_leave(joiner, thread, MAX(time, 1));
}

/* Without a sleep between two frames, the second starts with the first call that prepares an input. */
static uint64_t start_by_calls(const struct frame_thread *thread, bool has_frame, const struct action *action)
{
    array_for_each(piece, &thread->pending) {
        if (!has_frame || piece->kind == KIND_TASK || piece->role == STAGE_ALLOCATE ||
            piece->role == STAGE_FLUSH)
            return piece->begin;
    }
    return action->stage.begin;
}

static uint64_t last_end_before(const struct frame_thread *thread, uint64_t time)
{
    uint64_t end = thread->settled_end;

    array_for_each(piece, &thread->pending) {
        if (piece->begin < time)
            end = MAX(end, piece->end);
    }
    return end;
}

/*
 * A frame may also come while the thread sleeps for another reason, as in a write. Then it passes over some
 * frames, and it wakes while the thread that passes them on is asleep.
 */
static bool woke_by_itself(const struct joiner *joiner, struct frame_thread *thread,
                           const struct visit *parent, struct span sleep)
{
    const struct frame_thread *waker = table_get(&joiner->threads, parent->track.pid, parent->track.thread);
    struct span wakers;
    size_t cursor = 0;

    if (!waker || sleep.to >= thread->passed_over_at + NS_PER_S)
        return false;
    if (frame_thread_sleep(waker, (struct span){0, sleep.to}, &cursor, &wakers) && wakers.to == sleep.to &&
        span_length(wakers) > WAKE_NS)
        thread->work_sleep_ns = span_length(sleep);
    /* Such a sleep can also end by chance just as a frame comes. */
    return thread->work_sleep_ns && span_length(sleep) + WAKE_NS > thread->work_sleep_ns &&
           span_length(sleep) < thread->work_sleep_ns + WAKE_NS;
}

static bool follows_untaken(const struct joiner *joiner, const struct open_frame *frame)
{
    for (uint64_t age = 1; age <= CAMERAS_AT_ONCE; age++) {
        const struct open_frame *before = frame_find(joiner, elapsed(age, frame->serial));

        if (before && before->origin == frame->origin)
            return before->visit_count < 2;
    }
    return false;
}

struct turn {
    uint64_t from, to; /* when the thread left its last frame, and when it began to work on the next */
    bool is_unseen;    /* it may have worked in between, or slept */
};

static struct turn find_turn(const struct joiner *joiner, struct frame_thread *thread,
                             const struct frame_claim *claim, const struct visit *parent,
                             const struct action *action)
{
    struct frame_thread before = *thread;
    uint64_t start = start_by_calls(thread, frame_find(joiner, thread->frame), action);

    /* The wait for the frame came before any call that was made for it. */
    before.last_end = thread->settled_end;
    struct span sleep = visit_waited_for(&before, parent, action->stage.begin);
    if (sleep.to && !claim->queue_unseen && !woke_by_itself(joiner, thread, parent, sleep))
        return (struct turn){sleep.from, sleep.to, false};
    /* A thread turns to a waiting frame right after it has named or displayed a result. */
    if ((thread->frame ? thread->has_displayed : thread->names_results) &&
        thread->settled_end >= parent->active_at)
        return (struct turn){thread->settled_end, thread->settled_end, false};

    start = clamp(start, MIN(parent->active_at, action->stage.begin), action->stage.begin);

    uint64_t last_end = last_end_before(thread, start);
    bool is_unseen = !thread->awake_until && parent->active_at > last_end;
    return (struct turn){is_unseen ? last_end : start, start, is_unseen};
}

static int add_visit(const struct frame_thread *thread, const struct frame_claim *claim, int parent,
                     uint64_t from)
{
    struct open_frame *frame = claim->frame;

    /* The last one then stands for the rest. */
    if (frame->visit_count == VISIT_LIMIT) {
        frame->visits[VISIT_LIMIT - 1].to = 0;
        return VISIT_LIMIT - 1;
    }
    frame->visits[frame->visit_count] = (struct visit){.track = thread->track,
                                                       .from = from,
                                                       .active_at = from,
                                                       .parent = parent,
                                                       .tie = claim->tie,
                                                       .place = claim->place,
                                                       .stream = claim->stream,
                                                       .is_guessed = claim->is_guessed,
                                                       .queue_unseen = claim->queue_unseen,
                                                       .is_brief = !thread->visited_at && parent != NO_VISIT};
    return frame->visit_count++;
}

static int parent_of(const struct frame_thread *thread, const struct frame_claim *claim, uint64_t time)
{
    return claim->has_parent && claim->parent < claim->frame->visit_count
               ? claim->parent
               : visit_before(claim->frame, thread->track, time);
}

void visit_enter(struct joiner *joiner, struct frame_thread *thread, const struct frame_claim *claim,
                 const struct action *action)
{
    struct open_frame *frame = claim->frame;

    if (thread->frame != frame->serial) {
        int parent = parent_of(thread, claim, action->time);
        struct turn turn = {action->stage.begin, action->time, false};

        if (parent != NO_VISIT && thread->visited_at && follows_untaken(joiner, frame))
            thread->passed_over_at = action->time;
        if (parent != NO_VISIT && !claim->is_input)
            turn = find_turn(joiner, thread, claim, &frame->visits[parent], action);
        (turn.is_unseen ? visit_leave_unseen : visit_leave)(joiner, thread, MAX(turn.from, 1));
        thread->frame = frame->serial;
        thread->visit = add_visit(thread, claim, parent, turn.to);
    }
    thread->visited_at = action->time;
    thread->sees_input |= claim->is_input;
    /* What was pending before this frame existed is not its work. */
    size_t kept = 0;
    array_for_each(piece, &thread->pending) {
        if (piece->begin >= frame->visits[thread->visit].from)
            thread->pending.items[kept++] = *piece;
    }
    thread->pending.count = kept;
    settle_pending(joiner, thread, UINT64_MAX);
}

int visit_briefly(const struct frame_thread *thread, const struct frame_claim *claim,
                  const struct action *action)
{
    int visit = add_visit(thread, claim, parent_of(thread, claim, action->time), action->time);

    claim->frame->visits[visit].to = action->stage.end;
    return visit;
}
