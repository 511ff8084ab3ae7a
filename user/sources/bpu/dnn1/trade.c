#include "sources/bpu/dnn1/trade.h"

#include "sources/bpu/dnn1/guess.h"
#include "sources/bpu/tasks.h"
#include "sources/bpu/works.h"

/* A task's works from `point` on. */
struct tail {
    struct live_task *task;
    size_t point;
};

struct trade {
    struct tail own, other;
    size_t cost;
    uint64_t ready_at;
};

static size_t length_of(struct tail tail)
{
    return tail.task->works.count - tail.point;
}

static struct work *first_of(struct tail tail)
{
    return tail.task->works.items[tail.point];
}

static bool could_replace(const struct transitions *transitions, struct tail tail, struct tail replaced)
{
    return length_of(tail) == 0 ||
           (!first_of(tail)->continues &&
            dnn1_ready_at(replaced.task, replaced.point) <= first_of(tail)->step.begin &&
            transitions_judge(transitions, place_of(replaced.task, replaced.point),
                              first_of(tail)->signature) != UNLIKELY);
}

static bool would_lead_to(const struct transitions *transitions, const struct trade *trade,
                          uint64_t signature)
{
    uint64_t place = place_of(trade->own.task, trade->own.point);

    for (size_t i = trade->other.point; i < trade->other.task->works.count; i++)
        place = place_after(place, trade->other.task->works.items[i]);
    return transitions_judge(transitions, place, signature) >= (signature == TASK_END ? UNKNOWN : LIKELY);
}

/* Of trades of one size, the tail that ended last most likely led to what happens now. */
static void consider(const struct transitions *transitions, struct trade trade, uint64_t signature,
                     struct trade *best)
{
    trade.cost = length_of(trade.own) + length_of(trade.other);
    trade.ready_at = dnn1_ready_at(trade.other.task, trade.other.task->works.count);
    if (best->cost &&
        (trade.cost > best->cost || (trade.cost == best->cost && trade.ready_at <= best->ready_at)))
        return;
    if (could_replace(transitions, trade.other, trade.own) &&
        could_replace(transitions, trade.own, trade.other) && would_lead_to(transitions, &trade, signature))
        *best = trade;
}

/* Where its latest guesses begin. */
static size_t earliest_point(const struct live_task *task, size_t depth)
{
    size_t point = task->works.count;

    while (point > 0 && task->works.count - point < depth && !task->works.items[point - 1]->pinned)
        point--;
    return point;
}

static void carry_out(const struct trade *trade)
{
    size_t given = length_of(trade->own), taken = length_of(trade->other);

    for (size_t i = 0; i < given; i++)
        work_give(first_of(trade->own), trade->other.task);
    for (size_t i = 0; i < taken; i++)
        work_give(first_of(trade->other), trade->own.task);
}

bool dnn1_trade_for(struct bpu_process *process, struct live_task *task, uint64_t signature, size_t depth)
{
    struct trade best = {0};

    array_for_each(slot, &process->tasks) {
        struct live_task *other = *slot;

        if (other == task || !task_is_working(other) || task_has_running_work(other))
            continue;
        for (size_t theirs = earliest_point(other, depth); theirs < other->works.count; theirs++) {
            for (size_t own = earliest_point(task, depth); own <= task->works.count; own++)
                consider(&process->dnn1->transitions,
                         (struct trade){.own = {task, own}, .other = {other, theirs}}, signature, &best);
        }
    }
    if (best.cost)
        carry_out(&best);
    return best.cost > 0;
}
