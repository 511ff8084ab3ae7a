/* A task's last step ends before its wait returns, so a guess that breaks this is wrong, and is fixed. */
#include "sources/bpu/dnn1/pairing.h"
#include "sources/bpu/tasks.h"

#define SHIFT_EVIDENCE 24
#define UNSEEN_LIFE_NS (2 * NS_PER_S)

/* A task's steps from `point` on. */
struct step_tail {
    struct live_task *task;
    size_t point;
};

struct step_swap {
    struct step_tail own, other;
    size_t cost;
    uint64_t ready_at;
};

static size_t length_of(struct step_tail tail)
{
    return tail.task->steps.count - tail.point;
}

static struct pending_step *first_of(struct step_tail tail)
{
    return tail.task->steps.items[tail.point];
}

static bool could_replace(const struct transitions *transitions, struct step_tail tail,
                          struct step_tail replaced)
{
    return length_of(tail) == 0 ||
           (!first_of(tail)->continues && !is_on_other_core(replaced.task, first_of(tail)) &&
            dnn1_ready_at(replaced.task, replaced.point) <= first_of(tail)->step.begin &&
            transitions_judge(transitions, place_of(replaced.task, replaced.point),
                              first_of(tail)->signature) != UNLIKELY);
}

static bool would_lead_to(const struct transitions *transitions, const struct step_swap *swap,
                          uint64_t signature)
{
    uint64_t place = place_of(swap->own.task, swap->own.point);

    for (size_t i = swap->other.point; i < swap->other.task->steps.count; i++)
        place = place_after(place, swap->other.task->steps.items[i]);
    return transitions_judge(transitions, place, signature) >= (signature == TASK_END ? UNKNOWN : LIKELY);
}

/* Of swaps of one size, the tail that ended last most likely led to what happens now. */
static void consider_swap(const struct transitions *transitions, struct step_swap swap, uint64_t signature,
                          struct step_swap *best)
{
    swap.cost = length_of(swap.own) + length_of(swap.other);
    swap.ready_at = dnn1_ready_at(swap.other.task, swap.other.task->steps.count);
    if (best->cost &&
        (swap.cost > best->cost || (swap.cost == best->cost && swap.ready_at <= best->ready_at)))
        return;
    if (could_replace(transitions, swap.other, swap.own) &&
        could_replace(transitions, swap.own, swap.other) && would_lead_to(transitions, &swap, signature))
        *best = swap;
}

/* Where its latest guesses begin. */
static size_t earliest_point(const struct live_task *task, size_t depth)
{
    size_t point = task->steps.count;

    while (point > 0 && task->steps.count - point < depth && !task->steps.items[point - 1]->pinned)
        point--;
    return point;
}

static void apply_swap(const struct step_swap *swap)
{
    size_t given = length_of(swap->own), taken = length_of(swap->other);

    for (size_t i = 0; i < given; i++)
        step_give(first_of(swap->own), swap->other.task);
    for (size_t i = 0; i < taken; i++)
        step_give(first_of(swap->other), swap->own.task);
}

bool dnn1_swap_steps(struct bpu_process *process, struct live_task *task, uint64_t signature, size_t depth)
{
    struct step_swap best = {0};

    array_for_each(slot, &process->tasks) {
        struct live_task *other = *slot;

        if (other == task || !task_is_working(other) || task_has_running_step(other))
            continue;
        for (size_t theirs = earliest_point(other, depth); theirs < other->steps.count; theirs++) {
            for (size_t own = earliest_point(task, depth); own <= task->steps.count; own++)
                consider_swap(&process->dnn1->transitions,
                              (struct step_swap){.own = {task, own}, .other = {other, theirs}}, signature,
                              &best);
        }
    }
    if (best.cost)
        apply_swap(&best);
    return best.cost > 0;
}

static void drop_running_steps(struct bpu_process *process, struct live_task *task, bool succeeded)
{
    for (size_t i = 0; i < task->steps.count; i++) {
        struct pending_step *step = task->steps.items[i];

        if (step_is_running(step) && !step->pinned && (succeeded || step->step.kind == STEP_FC))
            dnn1_reassign(process, task, i);
        else if (step_is_running(step) && step->step.kind == STEP_OPERATOR)
            step_abandon(step);
    }
}

/* Soon after a sign of an unseen task, steps that are unusual for the model may belong to that task. */
static void doubt_if_unusual(struct bpu_process *process, struct live_task *task)
{
    uint64_t place = place_of(task, 0);
    bool unusual = task_has_running_step(task);

    array_for_each(step, &task->steps) {
        unusual |= process->unseen_at && elapsed(process->unseen_at, task->task.start) < UNSEEN_LIFE_NS &&
                   transitions_judge(&process->dnn1->transitions, place, (*step)->signature) == UNLIKELY;
        place = place_after(place, *step);
    }
    if (unusual)
        dnn1_note_unowned_step(process);
}

/*
 * If one task took the steps of an unseen or a delayed task, each after it takes those of the one before,
 * and no rule is broken. But then, at every result, another task seems to be done while its caller goes on
 * waiting. Callers that are kept from the CPU look the same for a while, so it takes a long run of those.
 */
static void undo_shift(struct bpu_process *process, struct live_task *task)
{
    struct dnn1 *dnn1 = process->dnn1;
    uint64_t done_at = dnn1_done_at(process, task);
    bool is_out_of_step = false;

    array_for_each(other, &process->tasks) {
        is_out_of_step |= done_at && task_is_working(*other) && (*other)->task.asked &&
                          dnn1_done_at(process, *other) > done_at;
    }
    dnn1->results_out_of_step = is_out_of_step ? dnn1->results_out_of_step + 1 : 0;
    if (dnn1->results_out_of_step < SHIFT_EVIDENCE || task->steps.items[task->steps.count - 1]->pinned)
        return;
    dnn1->results_out_of_step = SHIFT_EVIDENCE / 2;
    while (task->steps.count > 0 && !task->steps.items[task->steps.count - 1]->pinned)
        step_give(task->steps.items[task->steps.count - 1], NULL);
}

static bool is_exact(const struct live_task *task)
{
    return task->steps.count > 0 && task->steps.items[task->steps.count - 1]->pairing == PAIRING_EXACT;
}

void dnn1_check_result(struct bpu_process *process, struct live_task *task, bool succeeded)
{
    struct dnn1 *dnn1 = process->dnn1;
    bool is_partial = task->unseen || task->damaged;

    if (succeeded)
        transitions_note_result(&dnn1->transitions,
                                process->maybe_unseen || !is_exact(task) ? 0 : dnn1_sure_place(task));
    if (is_partial && placeholders_end_one(process))
        return;
    if (succeeded && !is_partial)
        undo_shift(process, task);
    if (succeeded && !dnn1_done_at(process, task))
        dnn1_swap_steps(process, task, TASK_END, SWAP_DEPTH_LIMIT);
    if (succeeded && !is_partial && is_exact(task))
        doubt_if_unusual(process, task);
    drop_running_steps(process, task, succeeded);
    if (!succeeded || is_partial)
        return;
    dnn1->latest_finished_start = MAX(dnn1->latest_finished_start, task->task.start);
    if (process->maybe_unseen && !placeholders_are_expected(process))
        placeholders_end_all(process);
}
