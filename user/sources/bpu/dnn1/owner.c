/* Gives each step of DNN 1.x to a task: by the surest hint that there is, or else by a guess. */
#include "sources/bpu/dnn1/pairing.h"
#include "sources/bpu/tasks.h"

#define TRUSTED 3
#define TRUST_LIMIT 16

typedef bool task_filter(const struct live_task *task, const void *context);

/* Worst first. */
enum fit {
    FIT_NONE,
    FIT_BUSY,
    FIT_LIKELY_BUT_BUSY,
    FIT_UNLIKELY,
    FIT_SAME_KIND, /* nothing is known, but segments and operators mostly take turns */
    FIT_UNKNOWN,
    FIT_LIKELY,
};

struct owner_candidate {
    struct live_task *task;
    enum fit fit;
    bool is_nearby;
    uint64_t ready_at;
};

uint64_t dnn1_ready_at(const struct live_task *task, size_t count)
{
    uint64_t ready_at = task->task.start;

    for (size_t i = 0; i < count; i++) {
        const struct pending_step *step = task->steps.items[i];

        ready_at = step_is_running(step) ? UINT64_MAX : MAX(ready_at, step->step.noticed);
    }
    return ready_at;
}

uint64_t dnn1_sure_place(const struct live_task *task)
{
    array_for_each(step, &task->steps) {
        if (!(*step)->pinned)
            return 0;
    }
    return place_of(task, task->steps.count);
}

uint64_t dnn1_done_at(const struct bpu_process *process, const struct live_task *task)
{
    size_t count = task->steps.count;

    if (count == 0 || task_has_running_step(task) ||
        transitions_judge(&process->dnn1->transitions, place_of(task, count), TASK_END) == UNLIKELY)
        return 0;
    return dnn1_ready_at(task, count);
}

static enum fit fit_of(const struct dnn1 *dnn1, const struct owner_candidate *candidate,
                       const struct pending_step *step)
{
    const struct live_task *task = candidate->task;
    size_t count = task->steps.count;
    uint64_t place = place_of(task, count);
    enum likelihood likelihood = transitions_judge(&dnn1->transitions, place, step->signature);
    bool ready = candidate->ready_at <= step->step.begin;

    if (task->task.start > step->step.begin ||
        (count > 0 && task->steps.items[count - 1]->step.begin > step->step.begin))
        return FIT_NONE;
    if (is_on_other_core(task, step))
        return FIT_BUSY;
    if (likelihood == LIKELY)
        return ready ? FIT_LIKELY : FIT_LIKELY_BUT_BUSY;
    if (!ready)
        return FIT_BUSY;
    if (likelihood == UNLIKELY)
        return FIT_UNLIKELY;
    return count > 0 && task->steps.items[count - 1]->step.kind == step->step.kind ? FIT_SAME_KIND
                                                                                   : FIT_UNKNOWN;
}

static bool is_better(const struct owner_candidate *a, const struct owner_candidate *b)
{
    const struct task *first = &a->task->task, *second = &b->task->task;

    if (a->fit != b->fit)
        return a->fit > b->fit;
    if (a->is_nearby != b->is_nearby)
        return a->is_nearby;
    if (a->task->steps.count != b->task->steps.count || a->task->is_placeholder || b->task->is_placeholder)
        return a->ready_at < b->ready_at;
    if (first->priority != second->priority)
        return first->priority > second->priority;
    if (first->custom_id != second->custom_id)
        return first->custom_id < second->custom_id;
    return first->start < second->start;
}

/*
 * The working task that most likely takes the step, going by its model's steps and by the order in which the
 * runtime serves. `filter` may be NULL, and `nearby_task` wins among equals. It returns NULL if none could
 * take the step, or if none is ready and an unseen task might be.
 */
static struct live_task *guess_owner(const struct bpu_process *process, const struct pending_step *step,
                                     int64_t nearby_task, task_filter *filter, const void *context)
{
    struct owner_candidate best = {0};

    array_for_each(task, &process->tasks) {
        if (!task_is_working(*task) || (filter && !filter(*task, context)))
            continue;

        struct owner_candidate candidate = {*task, FIT_NONE, (*task)->task.id == nearby_task,
                                            dnn1_ready_at(*task, (*task)->steps.count)};
        candidate.fit = fit_of(process->dnn1, &candidate, step);
        if (candidate.fit != FIT_NONE && (!best.task || is_better(&candidate, &best)))
            best = candidate;
    }
    return best.fit < FIT_UNLIKELY && placeholders_are_expected(process) ? NULL : best.task;
}

bool dnn1_has_input(const struct live_task *task, uint64_t address)
{
    for (size_t i = 0; i < task->input_count; i++) {
        if (task->inputs[i] == address)
            return true;
    }
    return false;
}

static bool reads_input(const struct live_task *task, const void *context)
{
    const struct prepared_fc *prepared = context;

    for (size_t i = 0; prepared && i < COUNT_OF(prepared->inputs); i++) {
        if (dnn1_has_input(task, prepared->inputs[i]))
            return true;
    }
    return false;
}

static bool has_custom_id(const struct live_task *task, const void *custom_id)
{
    return task->task.custom_id == *(const int64_t *)custom_id;
}

static bool is_not(const struct live_task *task, const void *other)
{
    return task != other;
}

/* Counts the working tasks that pass `filter`, which may be NULL, and tells the last of them. */
static size_t count_working(const struct bpu_process *process, task_filter *filter, const void *context,
                            struct live_task **last)
{
    size_t count = 0;

    array_for_each(task, &process->tasks) {
        if (task_is_working(*task) && (!filter || filter(*task, context))) {
            *last = *task;
            count++;
        }
    }
    return count;
}

static void give(struct pending_step *step, struct live_task *task, enum pairing pairing, bool pinned)
{
    step->pairing = pairing;
    step->pinned = pinned;
    step_give(step, task);
}

void dnn1_reassign(struct bpu_process *process, struct live_task *task, size_t first)
{
    while (task->steps.count > first) {
        struct pending_step *step = task->steps.items[first];

        give(step, guess_owner(process, step, NO_TASK, is_not, task), PAIRING_ORDER, false);
    }
}

/* The latest FC of that run instance, if a task that we still hold has it. */
static const struct pending_step *find_run_instance(const struct bpu_process *process, int64_t run_instance)
{
    const struct pending_step *latest = NULL;

    array_for_each(task, &process->tasks) {
        array_for_each(step, &(*task)->steps) {
            if ((*step)->run_instance == run_instance &&
                (!latest || (*step)->step.begin > latest->step.begin))
                latest = *step;
        }
    }
    return latest && !latest->task->task.status ? latest : NULL;
}

/* The argument names the task only on some runtimes; there it keeps matching one live task after another. */
static struct live_task *find_by_custom_id(struct bpu_process *process, int64_t custom_id)
{
    struct dnn1 *dnn1 = process->dnn1;
    struct live_task *task = NULL;
    size_t matches = custom_id ? count_working(process, has_custom_id, &custom_id, &task) : 0;

    if (matches == 1 && custom_id != dnn1->last_custom_id)
        dnn1->custom_id_trust = MIN(dnn1->custom_id_trust + 1, TRUST_LIMIT);
    else if (matches == 0 && custom_id && !process->maybe_unseen)
        dnn1->custom_id_trust /= 2;
    dnn1->last_custom_id = custom_id;
    return matches == 1 && dnn1->custom_id_trust >= TRUSTED ? task : NULL;
}

/* A hint says that the step is this task's, so what we guessed before must make room for it. */
static void make_room(struct bpu_process *process, struct live_task *task, const struct pending_step *step)
{
    const struct dnn1 *dnn1 = process->dnn1;
    size_t count = task->steps.count, kept = count;
    enum likelihood as_it_is = transitions_judge(&dnn1->transitions, place_of(task, count), step->signature);

    if ((as_it_is == LIKELY && !task_has_running_step(task)) ||
        dnn1_swap_steps(process, task, step->signature, SWAP_DEPTH_LIMIT))
        return;
    while (kept > 0 && !task->steps.items[kept - 1]->pinned)
        kept--;

    enum likelihood without_guesses =
        transitions_judge(&dnn1->transitions, place_of(task, kept), step->signature);
    /* The caller's input is mostly read by a model's first step. */
    if (without_guesses > as_it_is || (step->by_input && kept == 0 && without_guesses == UNKNOWN))
        dnn1_reassign(process, task, kept);
}

static bool assign_by_link(struct bpu_process *process, struct pending_step *step,
                           const struct owner_hints *hints)
{
    const struct pending_step *before = hints->prepared && hints->prepared->continues
                                            ? find_run_instance(process, hints->prepared->run_instance)
                                            : NULL;
    const struct live_task *original = hints->same_owner_as;

    if (original && original->steps.count > 0)
        before = original->steps.items[original->steps.count - 1];
    if (!before)
        return false;
    step->continues = true;
    step->by_input = before->by_input;
    transitions_note_begin(&process->dnn1->transitions, step, before->place);
    give(step, before->task, before->pairing, before->pinned);
    return true;
}

static bool is_ready_for(const struct bpu_process *process, const struct live_task *task,
                         const struct pending_step *step)
{
    return !task_has_running_step(task) &&
           transitions_judge(&process->dnn1->transitions, place_of(task, task->steps.count),
                             step->signature) != UNLIKELY;
}

/* Operators of one kind race on their threads, and the step after one can show that we mixed two up. */
static struct live_task *swap_for_any_task(struct bpu_process *process, const struct pending_step *step)
{
    array_for_each(task, &process->tasks) {
        if (task_is_working(*task) && dnn1_swap_steps(process, *task, step->signature, 1))
            return *task;
    }
    return NULL;
}

static void assign_by_guess(struct bpu_process *process, struct pending_step *step,
                            const struct owner_hints *hints, size_t readers)
{
    struct live_task *task =
        guess_owner(process, step, hints->nearby_task, readers > 0 ? reads_input : NULL, hints->prepared);

    if (readers == 0 && !(task && is_ready_for(process, task, step))) {
        struct live_task *swapped = swap_for_any_task(process, step);

        task = swapped ? swapped : task;
    }
    if (!task && !process->maybe_unseen)
        dnn1_note_unowned_step(process);
    if (!task && placeholders_are_expected(process))
        task = placeholder_begin(process);
    transitions_note_begin(&process->dnn1->transitions, step, 0);
    step->by_input = false;
    give(step, task, PAIRING_ORDER, false);
}

void dnn1_assign(struct bpu_process *process, struct pending_step *step, const struct owner_hints *hints)
{
    struct live_task *only = NULL, *reader = NULL, *named = find_by_custom_id(process, hints->custom_id);
    size_t working = count_working(process, NULL, NULL, &only);
    size_t readers = count_working(process, reads_input, hints->prepared, &reader);

    step->signature = mix(step->signature, readers > 0);
    step->by_input = readers == 1;
    if (readers == 1 && !(process->dnn1->inputs_are_shared && process->maybe_unseen))
        named = reader;
    if (assign_by_link(process, step, hints))
        return;
    if (working == 1 && !process->maybe_unseen) {
        transitions_note_begin(&process->dnn1->transitions, step, dnn1_sure_place(only));
        give(step, only, PAIRING_EXACT, true);
    } else if (named) {
        transitions_note_begin(&process->dnn1->transitions, step,
                               step->by_input ? dnn1_sure_place(named) : 0);
        make_room(process, named, step);
        give(step, named, PAIRING_INPUT, true);
    } else {
        assign_by_guess(process, step, hints, readers);
    }
}

void dnn1_doubt_inputs(struct live_task *task)
{
    array_for_each(step, &task->steps) {
        if ((*step)->by_input && (*step)->pairing != PAIRING_EXACT) {
            (*step)->by_input = (*step)->pinned = false;
            (*step)->pairing = PAIRING_ORDER;
        }
    }
}
