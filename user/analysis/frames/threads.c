/* The threads that work on frames, and when they slept. */
#include "analysis/frames/state.h"

#include <stdlib.h>
#include <string.h>

#define THREAD_LIMIT 4096
#define SLEEP_LIMIT 4096
#define SHORTEST_SLEEP_NS (100 * NS_PER_US)

struct frame_thread *frame_thread_get(struct joiner *joiner, struct track track)
{
    struct frame_thread *thread = table_get(&joiner->threads, track.pid, track.thread);

    if (!thread && table_count(&joiner->threads) >= THREAD_LIMIT)
        return NULL;
    if (!thread) {
        struct frame_process *process = table_get(&joiner->processes, 0, track.pid);

        if (!process)
            table_put(&joiner->processes, 0, track.pid, process = allocate(sizeof(*process)));
        table_put(&joiner->threads, track.pid, track.thread, thread = allocate(sizeof(*thread)));
        thread->track = track;
        thread->process = process;
        process->thread_count++;
    }
    thread->seen_at = joiner->now;
    return thread;
}

/* Only sleeps after a thread's last piece are asked for, and that is recent unless it has stalled. */
static void drop_older_half(struct frame_thread *thread)
{
    size_t half = thread->sleeps.count / 2;

    thread->sleeps.count -= half;
    memmove(thread->sleeps.items, thread->sleeps.items + half, thread->sleeps.count * sizeof(struct span));
}

void frame_thread_take_state(struct joiner *joiner, const struct thread_state *state)
{
    struct frame_thread *thread = table_get(&joiner->threads, state->pid, state->thread);

    if (!thread)
        return;

    size_t count = thread->sleeps.count;
    if (count == SLEEP_LIMIT || (count > 64 && count == thread->sleeps.capacity &&
                                 thread->sleeps.items[count / 2].to + NS_PER_S < joiner->joined))
        drop_older_half(thread);
    if (thread->awake_until && state->from >= thread->awake_until + SHORTEST_SLEEP_NS)
        *array_append(&thread->sleeps) = (struct span){thread->awake_until, state->from};
    if (!thread->awake_until)
        thread->known_since = state->from;
    thread->awake_until = MAX(thread->awake_until, state->to);
}

/* How many of the sleeps begin before `time`. */
static size_t count_before(const struct frame_thread *thread, uint64_t time)
{
    size_t low = 0, high = thread->sleeps.count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (thread->sleeps.items[middle].from < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool frame_thread_sleep(const struct frame_thread *thread, struct span window, size_t *cursor,
                        struct span *sleep)
{
    size_t left = *cursor ? *cursor - 1 : count_before(thread, window.to);

    if (left == 0)
        return false;

    /*
     * A thread that does not take its task's result may be asleep when the task ends. If it wakes at about
     * the release, it only waited for that task.
     */
    struct span whole = thread->sleeps.items[left - 1];
    uint64_t woke_at = MIN(whole.to, window.to);
    bool is_at_release =
        woke_at + SAME_MOMENT_NS > thread->released_at && woke_at < thread->released_at + SAME_MOMENT_NS;
    if (whole.from < window.from && (woke_at < window.from + SAME_MOMENT_NS || is_at_release))
        return false;
    *sleep = (struct span){MAX(whole.from, window.from), woke_at};
    *cursor = left;
    return true;
}

static bool is_poll_before(struct span sleep, struct span next, uint64_t period_ns)
{
    return elapsed(sleep.to, next.from) < MAX(POLL_WORK_NS, period_ns / 16) &&
           span_length(sleep) >= period_ns / 2 && span_length(sleep) <= 2 * period_ns;
}

bool frame_thread_wait(const struct frame_thread *thread, struct span window, size_t *cursor,
                       struct span *wait)
{
    if (!frame_thread_sleep(thread, window, cursor, wait))
        return false;

    struct span first = *wait, sleep;
    uint64_t period_ns = 0;
    /* The last sleep may have been cut short, so the one before it gives the period. */
    for (size_t next = *cursor, count = 2; frame_thread_sleep(thread, window, &next, &sleep); count++) {
        period_ns = period_ns ? period_ns : span_length(sleep);
        if (!is_poll_before(sleep, first, period_ns) || (count == 2 && span_length(first) > 2 * period_ns))
            break;
        first = sleep;
        if (count >= LEAST_POLLS) {
            wait->from = first.from;
            *cursor = next;
        }
    }
    return true;
}

struct span frame_thread_longest_wait(const struct frame_thread *thread, struct span window,
                                      uint64_t enough_ns)
{
    struct span wait, longest = {0};

    for (size_t cursor = 0;
         span_length(longest) < enough_ns && frame_thread_wait(thread, window, &cursor, &wait);) {
        if (span_length(wait) > span_length(longest))
            longest = wait;
    }
    return longest;
}

struct forgetting {
    struct joiner *joiner;
    uint32_t pid;
    uint64_t time;
};

static bool forget_thread(void *context, uint64_t pid, uint64_t id, void *value)
{
    const struct forgetting *forgetting = context;
    struct joiner *joiner = forgetting->joiner;
    struct frame_thread *thread = value;
    /* Most of these have ended, as when each task has a thread of its own. */
    bool is_brief = id && thread->task_count == 1 && table_count(&joiner->threads) > THREAD_LIMIT / 4 &&
                    thread->seen_at < joiner->joined;

    if ((forgetting->pid && pid != forgetting->pid) || (thread->seen_at >= forgetting->time && !is_brief))
        return false;
    visit_leave(joiner, thread, 0);
    rounds_finish(joiner, thread);
    if (--thread->process->thread_count == 0)
        free(table_remove(&joiner->processes, 0, pid));
    free(thread->pending.items);
    free(thread->sleeps.items);
    free(thread);
    return true;
}

static bool leave_frame(void *context, uint64_t pid, uint64_t id, void *thread)
{
    const struct forgetting *forgetting = context;

    (void)id;
    if (!forgetting->pid || pid == forgetting->pid)
        visit_leave(forgetting->joiner, thread, 0);
    return false;
}

void frame_threads_leave(struct joiner *joiner, uint32_t pid)
{
    table_sweep(&joiner->threads, leave_frame, &(struct forgetting){joiner, pid, 0});
}

void frame_threads_forget(struct joiner *joiner, uint32_t pid, uint64_t time)
{
    table_sweep(&joiner->threads, forget_thread, &(struct forgetting){joiner, pid, time});
}
