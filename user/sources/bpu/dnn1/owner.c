#include "sources/bpu/dnn1/owner.h"

#include "sources/bpu/dnn1/guess.h"
#include "sources/bpu/dnn1/phantoms.h"
#include "sources/bpu/dnn1/trade.h"
#include "sources/bpu/tasks.h"
#include "sources/bpu/works.h"

#define TRUSTED 3
#define TRUST_LIMIT 16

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

static void give(struct work *work, struct live_task *task, enum pairing pairing, bool pinned)
{
    work->pairing = pairing;
    work->pinned = pinned;
    work_give(work, task);
}

void dnn1_reassign(struct bpu_process *process, struct live_task *task, size_t first)
{
    while (task->works.count > first) {
        struct work *work = task->works.items[first];

        give(work, dnn1_guess(process, work, NO_TASK, is_not, task), PAIRING_ORDER, false);
    }
}

/* The latest FC of that run instance, if a task that we still hold has it. */
static const struct work *find_run_instance(const struct bpu_process *process, int64_t run_instance)
{
    const struct work *latest = NULL;

    array_for_each(task, &process->tasks) {
        array_for_each(work, &(*task)->works) {
            if ((*work)->run_instance == run_instance &&
                (!latest || (*work)->step.begin > latest->step.begin))
                latest = *work;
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

/* A clue says that the step is this task's, so what we guessed before must make room for it. */
static void make_room(struct bpu_process *process, struct live_task *task, const struct work *work)
{
    const struct dnn1 *dnn1 = process->dnn1;
    size_t count = task->works.count, kept = count;
    enum likelihood as_it_is = transitions_judge(&dnn1->transitions, place_of(task, count), work->signature);

    if ((as_it_is == LIKELY && !task_has_running_work(task)) ||
        dnn1_trade_for(process, task, work->signature, DEEPEST_TRADE))
        return;
    while (kept > 0 && !task->works.items[kept - 1]->pinned)
        kept--;

    enum likelihood without_guesses =
        transitions_judge(&dnn1->transitions, place_of(task, kept), work->signature);
    /* The caller's input is mostly read by a model's first step. */
    if (without_guesses > as_it_is || (work->by_input && kept == 0 && without_guesses == UNKNOWN))
        dnn1_reassign(process, task, kept);
}

static bool assign_by_link(struct bpu_process *process, struct work *work, const struct clues *clues)
{
    const struct work *before = clues->prepared && clues->prepared->continues
                                    ? find_run_instance(process, clues->prepared->run_instance)
                                    : NULL;
    const struct live_task *twin = clues->same_owner_as;

    if (twin && twin->works.count > 0)
        before = twin->works.items[twin->works.count - 1];
    if (!before)
        return false;
    work->continues = true;
    work->by_input = before->by_input;
    transitions_note_begin(&process->dnn1->transitions, work, before->place);
    give(work, before->task, before->pairing, before->pinned);
    return true;
}

static bool is_ready_for(const struct bpu_process *process, const struct live_task *task,
                         const struct work *work)
{
    return !task_has_running_work(task) &&
           transitions_judge(&process->dnn1->transitions, place_of(task, task->works.count),
                             work->signature) != UNLIKELY;
}

/* Operators of one kind race on their threads, and the step after one can show that we mixed two up. */
static struct live_task *mend_any_for(struct bpu_process *process, const struct work *work)
{
    array_for_each(task, &process->tasks) {
        if (task_is_working(*task) && dnn1_trade_for(process, *task, work->signature, 1))
            return *task;
    }
    return NULL;
}

static void assign_by_guess(struct bpu_process *process, struct work *work, const struct clues *clues,
                            size_t readers)
{
    struct live_task *task =
        dnn1_guess(process, work, clues->nearby_task, readers > 0 ? reads_input : NULL, clues->prepared);

    if (readers == 0 && !(task && is_ready_for(process, task, work))) {
        struct live_task *mended = mend_any_for(process, work);

        task = mended ? mended : task;
    }
    if (!task && !process->maybe_unseen)
        dnn1_note_stray(process);
    if (!task && phantoms_are_expected(process))
        task = phantom_begin(process);
    transitions_note_begin(&process->dnn1->transitions, work, 0);
    work->by_input = false;
    give(work, task, PAIRING_ORDER, false);
}

void dnn1_assign(struct bpu_process *process, struct work *work, const struct clues *clues)
{
    struct live_task *only = NULL, *reader = NULL, *named = find_by_custom_id(process, clues->custom_id);
    size_t working = count_working(process, NULL, NULL, &only);
    size_t readers = count_working(process, reads_input, clues->prepared, &reader);

    work->signature = mix(work->signature, readers > 0);
    work->by_input = readers == 1;
    if (readers == 1 && !(process->dnn1->inputs_are_shared && process->maybe_unseen))
        named = reader;
    if (assign_by_link(process, work, clues))
        return;
    if (working == 1 && !process->maybe_unseen) {
        transitions_note_begin(&process->dnn1->transitions, work, dnn1_sure_place(only));
        give(work, only, PAIRING_EXACT, true);
    } else if (named) {
        transitions_note_begin(&process->dnn1->transitions, work,
                               work->by_input ? dnn1_sure_place(named) : 0);
        make_room(process, named, work);
        give(work, named, PAIRING_INPUT, true);
    } else {
        assign_by_guess(process, work, clues, readers);
    }
}

void dnn1_doubt_inputs(struct live_task *task)
{
    array_for_each(work, &task->works) {
        if ((*work)->by_input && (*work)->pairing != PAIRING_EXACT) {
            (*work)->by_input = (*work)->pinned = false;
            (*work)->pairing = PAIRING_ORDER;
        }
    }
}
