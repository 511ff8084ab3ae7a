#include "analysis/stats/gil.h"

#define PAIR_LIMIT 1024

static struct gil_wait *find_pair(gil_waits *waits, const struct thread_state *state)
{
    array_for_each(wait, waits) {
        if (wait->waiter.pid == state->pid && wait->waiter.thread == state->thread &&
            wait->holder == state->gil_holder)
            return wait;
    }
    if (waits->count == PAIR_LIMIT)
        return NULL;

    struct gil_wait *wait = array_append(waits);
    *wait = (struct gil_wait){.waiter = {state->pid, state->thread}, .holder = state->gil_holder};
    return wait;
}

void gil_waits_count(gil_waits *waits, const struct thread_state *state)
{
    struct gil_wait *wait = state->kind == THREAD_WAITING_FOR_GIL ? find_pair(waits, state) : NULL;

    if (!wait)
        return;
    wait->ns += elapsed(state->from, state->to);
    wait->holder_asleep_ns += state->is_holder_asleep ? elapsed(state->from, state->to) : 0;
}
