/* Frames from the loop alone: each round of a thread's repeating pattern of tasks is one. */
#include "analysis/frames/state.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_ROUNDS 3
#define LEARNING_NS NS_PER_S
#define RELEARNING_NS (10 * NS_PER_S)
#define LEARNING_TASKS 16
#define LEARNING_LIMIT 256
#define MODEL_LIMIT 8
#define ROUNDS_OF_MISSING_TASK 2 /* it may lie in the round before its own, or in the one after */
/* A loop that sleeps for less of its time than one part in this many does not wait for input. */
#define PACED_SHARE 20

struct round_step {
    struct piece piece;
    struct span sleep; /* of a task: the wait for input that may lie before it */
    uint64_t gap_ns;   /* since the thread's tasks before it ended */
    /* The result of a task that is missing before it, or 0. A task comes only when it is released. */
    uint64_t missing_result;
};

struct loop_rounds {
    ARRAY(struct round_step) steps; /* that no round has yet */
    size_t task_count;
    uint64_t tasks_end;

    const char *lead;        /* the model with which a round starts; NULL until that is learned */
    size_t leads_a_round;    /* more than 1 if a frame is cut into tiles */
    uint64_t usual_sleep_ns; /* before a round; 0 if the loop is not paced */
    bool has_slept;          /* it is not paced, but slept before its last round */
    uint64_t relearned_at;

    struct open_frame round;
    size_t leads_so_far, tasks_so_far;
    bool lacks_task;
    size_t lacking_in_a_row; /* rounds */
};

/* The last of the long sleeps, since a stall in a write comes before the wait for the next frame. */
static struct span find_input_sleep(const struct frame_thread *thread, const struct loop_rounds *rounds,
                                    uint64_t until)
{
    uint64_t enough_ns = rounds->usual_sleep_ns ? rounds->usual_sleep_ns / 2 : UINT64_MAX;

    return frame_thread_longest_wait(thread, (struct span){rounds->tasks_end, until}, enough_ns);
}

struct model_in_loop {
    const char *name;
    size_t count;
    uint64_t sleep_ns, gap_ns;
};

static size_t count_models(const struct loop_rounds *rounds, struct model_in_loop models[MODEL_LIMIT])
{
    size_t count = 0;

    array_for_each(step, &rounds->steps) {
        size_t i = 0;

        while (i < count && models[i].name != step->piece.name)
            i++;
        if (step->piece.kind != KIND_TASK || i == MODEL_LIMIT)
            continue;
        if (i == count)
            models[count++] = (struct model_in_loop){.name = step->piece.name};
        models[i].count++;
        models[i].sleep_ns += span_length(step->sleep);
        models[i].gap_ns += step->gap_ns;
    }
    return count;
}

static int compare_numbers(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

static uint64_t median_of(uint64_t *numbers, size_t count)
{
    qsort(numbers, count, sizeof(*numbers), compare_numbers);
    return count ? numbers[(count - 1) / 2] : 0;
}

/* A paced loop sleeps before most rounds, and for a real share of its time. One stall is no pace. */
static bool learn_pace(struct loop_rounds *rounds, const struct model_in_loop *lead)
{
    uint64_t sleeps[LEARNING_LIMIT], leads[LEARNING_LIMIT], run = 0;
    uint64_t length_ns = elapsed(rounds->steps.items[0].piece.begin, rounds->tasks_end);
    size_t count = 0;

    array_for_each(step, &rounds->steps) {
        if (step->piece.kind != KIND_TASK || step->piece.name != lead->name)
            continue;
        if (span_length(step->sleep) > lead->sleep_ns / lead->count / 4) {
            sleeps[count] = span_length(step->sleep);
            leads[count++] = run;
            run = 0;
        }
        run++;
    }

    uint64_t usual_ns = median_of(sleeps, count), usual_leads = MAX(median_of(leads, count), 1);
    if (count < LEAST_ROUNDS - 1 || usual_ns * count < length_ns / PACED_SHARE ||
        2 * usual_leads * (count + 1) < lead->count)
        return false;
    rounds->usual_sleep_ns = usual_ns;
    rounds->leads_a_round = usual_leads;
    return true;
}

/* The lead follows the wait for input. Without such a wait, it is the rarest model, as a detector is. */
static void learn(struct loop_rounds *rounds)
{
    struct model_in_loop models[MODEL_LIMIT], *sleepiest = NULL, *rarest = NULL;
    size_t count = count_models(rounds, models);

    for (struct model_in_loop *model = models; model < models + count; model++) {
        if (model->count < LEAST_ROUNDS)
            continue;
        if (!sleepiest || model->sleep_ns > sleepiest->sleep_ns)
            sleepiest = model;
        if (!rarest || model->count + 1 < rarest->count ||
            (model->count <= rarest->count + 1 && model->gap_ns > 2 * rarest->gap_ns + SAME_MOMENT_NS))
            rarest = model;
    }
    rounds->usual_sleep_ns = 0;
    rounds->leads_a_round = 1;
    if (rarest)
        rounds->lead = learn_pace(rounds, sleepiest) ? sleepiest->name : rarest->name;
}

static void send_round(struct joiner *joiner, const struct frame_thread *thread, uint64_t end)
{
    struct loop_rounds *rounds = thread->rounds;
    struct open_frame *round = &rounds->round;
    bool has_result = false;

    /* A missing task's time would count as the user's code. But a thread that waits for others' tasks always
     * lacks one. */
    rounds->lacking_in_a_row = rounds->lacks_task ? rounds->lacking_in_a_row + 1 : 0;
    if (rounds->lacks_task && rounds->lacking_in_a_row <= ROUNDS_OF_MISSING_TASK)
        return;
    array_for_each(piece, &round->pieces)
        has_result |= piece->kind == KIND_TASK && !piece->failed;
    round->visits[0].to = end;
    round->usual_sleep_ns = rounds->usual_sleep_ns;
    round->id = ++joiner->last_round;
    frame_send(joiner, round, rounds->lead, has_result ? FRAME_FINISHED : FRAME_ABANDONED);
}

static void begin_round(const struct frame_thread *thread, uint64_t begin)
{
    struct loop_rounds *rounds = thread->rounds;
    struct open_frame *round = &rounds->round;
    size_t kept = 0;

    /* Calls that prepare the input came before the task. */
    array_for_each(piece, &round->pieces) {
        if (piece->kind != KIND_TASK && piece->begin >= begin)
            round->pieces.items[kept++] = *piece;
    }
    round->pieces.count = kept;
    round->pid = thread->track.pid;
    round->begin = begin;
    round->visit_count = 1;
    round->visits[0] =
        (struct visit){thread->track, begin, .parent = NO_VISIT, .may_be_asleep = !thread->awake_until};
    rounds->leads_so_far = rounds->tasks_so_far = 0;
}

/* Thread states begin after a process's first task. Until then, the gap may be the wait for input. */
static uint64_t end_without_sleep(const struct frame_thread *thread, const struct round_step *next)
{
    uint64_t tasks_end = next->piece.begin - next->gap_ns;

    return thread->rounds->usual_sleep_ns && thread->known_since > tasks_end ? tasks_end : next->piece.begin;
}

static void forget_pattern(struct loop_rounds *rounds)
{
    rounds->lead = NULL;
    rounds->round.visit_count = rounds->tasks_so_far = rounds->round.pieces.count = 0;
}

static void take_step(struct joiner *joiner, const struct frame_thread *thread, struct round_step step)
{
    struct loop_rounds *rounds = thread->rounds;
    bool is_lead = step.piece.kind == KIND_TASK && step.piece.name == rounds->lead;
    bool is_open = rounds->round.visit_count;
    bool waited = rounds->usual_sleep_ns && step.sleep.to &&
                  (rounds->leads_a_round == 1 || span_length(step.sleep) >= rounds->usual_sleep_ns / 4);

    /* It was released late, and its round is over. */
    if (is_open && step.piece.kind == KIND_TASK && step.piece.begin < rounds->round.begin)
        return;
    rounds->lacks_task |= step.missing_result != 0;
    if (is_lead && (!is_open || waited || rounds->leads_so_far >= rounds->leads_a_round)) {
        if (is_open)
            send_round(joiner, thread, waited ? step.sleep.from : end_without_sleep(thread, &step));
        begin_round(thread, waited ? step.sleep.to : step.piece.begin);
        rounds->lacks_task = step.missing_result > rounds->round.begin;
    }
    rounds->leads_so_far += is_lead;
    rounds->tasks_so_far += step.piece.kind == KIND_TASK;
    step.piece.visit = 0;
    pieces_add(&rounds->round.pieces, step.piece);
    /* The lead has stopped, so the program does something else now. */
    if (rounds->tasks_so_far >= LEARNING_LIMIT)
        forget_pattern(rounds);
}

/* A loop may start to wait for input after a warm-up. One sleep is only a stall, so this needs two in a row.
 */
static bool has_become_paced(struct loop_rounds *rounds, const struct round_step *step)
{
    if (rounds->usual_sleep_ns || step->piece.kind != KIND_TASK || step->piece.name != rounds->lead ||
        !rounds->round.visit_count)
        return false;

    bool slept_before = rounds->has_slept;
    rounds->has_slept = span_length(step->sleep) > elapsed(rounds->round.begin, step->piece.begin) / 4;
    return slept_before && rounds->has_slept &&
           (!rounds->relearned_at || elapsed(rounds->relearned_at, step->piece.begin) > RELEARNING_NS);
}

static void learn_and_catch_up(struct joiner *joiner, const struct frame_thread *thread)
{
    struct loop_rounds *rounds = thread->rounds;

    learn(rounds);
    if (!rounds->lead && rounds->steps.count < LEARNING_LIMIT)
        return;
    array_for_each(step, &rounds->steps) {
        if (rounds->lead)
            take_step(joiner, thread, *step);
    }
    rounds->steps.count = rounds->task_count = 0;
}

static void add_step(struct joiner *joiner, struct frame_thread *thread, const struct action *action)
{
    struct loop_rounds *rounds =
        thread->rounds ? thread->rounds : (thread->rounds = allocate(sizeof(*rounds)));
    struct round_step step = {.piece = piece_of(action, TIE_ORDER)};

    if (action->kind == KIND_TASK && rounds->tasks_end) {
        step.sleep = find_input_sleep(thread, rounds, step.piece.begin);
        step.gap_ns = elapsed(rounds->tasks_end, step.piece.begin);
        if (action->previous_result > rounds->tasks_end + SAME_MOMENT_NS)
            step.missing_result = action->previous_result;
        /* The wait for another thread's task is a wait for input too. */
        if (step.sleep.to)
            step.sleep.to = MAX(step.sleep.to, step.missing_result);
    }
    if (action->kind == KIND_TASK)
        rounds->tasks_end = MAX(rounds->tasks_end, step.piece.end);
    if (rounds->lead && has_become_paced(rounds, &step)) {
        send_round(joiner, thread, step.sleep.from);
        forget_pattern(rounds);
        rounds->relearned_at = step.piece.begin;
    }
    if (rounds->lead) {
        take_step(joiner, thread, step);
        return;
    }
    /* Many short calls must leave room for enough tasks. */
    if (action->kind != KIND_TASK && rounds->steps.count >= LEARNING_LIMIT - LEARNING_TASKS)
        return;
    *array_append(&rounds->steps) = step;
    rounds->task_count += action->kind == KIND_TASK;

    bool is_long_enough = action->kind == KIND_TASK &&
                          elapsed(rounds->steps.items[0].piece.begin, step.piece.end) >= LEARNING_NS;
    bool would_lose_calls = rounds->steps.count >= LEARNING_LIMIT - LEARNING_TASKS;
    if (rounds->steps.count == LEARNING_LIMIT ||
        (rounds->task_count >= LEARNING_TASKS && (is_long_enough || would_lose_calls)))
        learn_and_catch_up(joiner, thread);
}

static void free_rounds(struct frame_thread *thread)
{
    if (!thread || !thread->rounds)
        return;
    free(thread->rounds->steps.items);
    free(thread->rounds->round.pieces.items);
    free(thread->rounds);
    thread->rounds = NULL;
}

void rounds_take(struct joiner *joiner, struct frame_thread *thread, const struct action *action,
                 bool has_frame)
{
    bool is_task = action->kind == KIND_TASK;
    struct track all = {thread->track.pid, 0};

    thread->task_count += is_task;
    /* A program may start a thread for each task. The first tasks of lasting threads are no such loop. */
    if (is_task && thread->track.thread && (has_frame || thread->task_count == 2))
        free_rounds(table_get(&joiner->threads, all.pid, 0));
    else if (is_task && thread->track.thread && thread->task_count == 1 && frame_thread_get(joiner, all))
        add_step(joiner, frame_thread_get(joiner, all), action);

    if (thread->visited_at && elapsed(thread->visited_at, action->time) < FORGET_AFTER_NS)
        free_rounds(thread);
    else if (thread->task_count && action->stage.role < STAGE_FRAME_BEGIN)
        add_step(joiner, thread, action);
}

void rounds_finish(struct joiner *joiner, struct frame_thread *thread)
{
    struct loop_rounds *rounds = thread->rounds;

    if (rounds && !rounds->lead && rounds->steps.count &&
        (thread->track.thread || rounds->task_count >= LEARNING_TASKS))
        learn_and_catch_up(joiner, thread);
    if (rounds && rounds->lead && rounds->round.visit_count)
        send_round(joiner, thread, rounds->tasks_end);
    free_rounds(thread);
}
