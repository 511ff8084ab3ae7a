#include "analysis/profile/hotspot_sums.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/stats/callers.h"

#define THREAD_LIMIT 1024
#define HELD_LIMIT 8192
#define PLACE_LIMIT 256
/* For each thread and sending; its other places become one for each state. */
#define SENT_PLACE_LIMIT 16
#define FORGET_AFTER_NS (10 * NS_PER_S)
/* A thread with no tasks is listed if it had this share of its process's time on a CPU. */
#define LISTED_SHARE 0.1

struct place_sum {
    struct place place;
    struct hotspot hotspot;
    struct round sleep, last_sleep;
    uint64_t polls, last_polls; /* how many sleeps in a row each of those was */
    uint64_t woke_at;
    struct rounds rounds;
    uint64_t waker_lead; /* of `hotspot.other`, in a majority vote */
};

struct summed_thread {
    struct track track;
    uint64_t tasks, last_start, heard_of;
    struct coverage *in_tasks; /* NULL until it has a task */
    ARRAY(struct place_sum) places;
    uint64_t running_ns;
    bool is_waker;
};

static void free_thread(void *value)
{
    struct summed_thread *thread = value;

    free(thread->in_tasks);
    free(thread->places.items);
    free(thread);
}

/* NULL if there are too many. */
static struct summed_thread *get_thread(struct hotspot_sums *sums, uint32_t pid, uint32_t id, uint64_t time)
{
    struct summed_thread *thread = table_get(&sums->threads, pid, id);

    if (!thread && table_count(&sums->threads) < THREAD_LIMIT) {
        table_put(&sums->threads, pid, id, thread = allocate(sizeof(*thread)));
        thread->track = (struct track){pid, id};
    }
    if (thread)
        thread->heard_of = time;
    return thread;
}

/* A thread that is made for one task has no loop of its own. */
static bool has_loop(const struct summed_thread *thread)
{
    return thread && thread->tasks > 1;
}

static void add_task(struct hotspot_sums *sums, uint32_t pid, uint32_t id, struct span span)
{
    for (int whole = 1; whole >= (id == 0); whole--) {
        struct summed_thread *thread = get_thread(sums, pid, whole ? 0 : id, span.to);

        if (!thread)
            continue;
        if (!thread->in_tasks)
            thread->in_tasks = allocate(sizeof(*thread->in_tasks));
        coverage_add(thread->in_tasks, span);
        thread->tasks++;
        thread->last_start = MAX(thread->last_start, span.from);
    }
}

void hotspot_sums_take_item(struct hotspot_sums *sums, const struct item *item)
{
    if (item->kind == ITEM_TASK && item->task->start)
        add_task(sums, item->task->pid, item->task->thread, task_working_span(item->task));
    else if (item->kind == ITEM_CALL && item->call->kind == CALL_WAIT && item->call->error)
        add_task(sums, item->call->pid, item->call->thread,
                 (struct span){item->call->begin, item->call->end});
}

void hotspot_sums_add(struct hotspot_sums *sums, const struct placed_sample *sample)
{
    if (sums->held.count < HELD_LIMIT)
        *array_append(&sums->held) = *sample;
}

static struct span span_of(const struct stack_sample *sample)
{
    return (struct span){sample->time, sample->time + (sample->off_cpu ? sample->weight_ns : 1)};
}

static uint64_t time_outside(const struct coverage *in_tasks, const struct stack_sample *sample)
{
    struct span span = span_of(sample);
    uint64_t ns = span_length(span);

    for (size_t i = in_tasks->count; i-- > 0 && in_tasks->spans[i].to > span.from;)
        ns -= span_overlap(in_tasks->spans[i], span);
    return sample->off_cpu ? ns : ns * sample->weight_ns;
}

/* Short-lived threads share their sums, although Python gives each a name of its own. */
static bool has_same_functions(const struct stack *one, const struct stack *other)
{
    for (; one != other; one = one->caller, other = other->caller) {
        if (!one || !other)
            return false;
        if (one->frame != other->frame)
            return one->frame->kind == STACK_FRAME_THREAD && other->frame->kind == STACK_FRAME_THREAD;
    }
    return true;
}

static struct place_sum *sum_for(struct summed_thread *thread, enum hotspot_state state, struct place place)
{
    if (state == HOTSPOT_PREEMPTED)
        place = (struct place){.call = "", .system_call = "", .thread_name = place.thread_name};
    array_for_each(sum, &thread->places) {
        if (sum->hotspot.state == state && sum->place.call == place.call &&
            has_same_functions(sum->place.own, place.own) &&
            (state != HOTSPOT_ASLEEP || sum->place.system_call == place.system_call))
            return sum;
    }
    if (thread->places.count >= PLACE_LIMIT)
        return NULL;

    struct place_sum *sum = array_append(&thread->places);
    *sum = (struct place_sum){.place = place, .hotspot = {.track = thread->track, .state = state}};
    return sum;
}

/*
 * A thread that polls with a fixed delay cannot make up for a change that is smaller than that delay. But it
 * polls once more or once less from time to time, and so keeps its period.
 */
static void compare_sleeps(struct place_sum *sum)
{
    const struct round *last = &sum->last_sleep, *sleep = &sum->sleep;
    bool is_polling = MAX(sum->polls, sum->last_polls) >= LEAST_POLLS &&
                      (strstr(sum->place.system_call, "sleep") || strstr(sum->place.call, "sleep"));
    double delay_ns = (double)sleep->sleep_ns / MAX(sum->polls, 1),
           work_change = (double)sleep->work_ns - (double)last->work_ns;
    double period_change = work_change + (double)sleep->sleep_ns - (double)last->sleep_ns;

    if (is_polling && fabs(work_change) < 2 * delay_ns)
        sum->rounds.absorbed += sum->polls != sum->last_polls && fabs(period_change) < 1.5 * delay_ns;
    else if (last->work_ns)
        rounds_compare(&sum->rounds, last, sleep);
    sum->last_sleep = sum->sleep;
    sum->last_polls = sum->polls;
}

static void count_sleep(struct place_sum *sum, const struct placed_sample *held)
{
    struct span span = span_of(&held->sample);
    struct round sleep = {.work_ns = sum->woke_at ? elapsed(sum->woke_at, span.from) : 0,
                          .sleep_ns = span_length(span)};

    sum->rounds.count++;
    if (sum->woke_at && sleep.work_ns < POLL_WORK_NS) {
        sum->sleep.sleep_ns += sleep.work_ns + sleep.sleep_ns;
        sum->polls++;
    } else {
        compare_sleeps(sum);
        sum->sleep = sleep;
        sum->polls = 1;
    }
    sum->woke_at = span.to;
    if (!sum->waker_lead)
        sum->hotspot.other = held->waker;
    sum->waker_lead = sum->hotspot.other == held->waker ? sum->waker_lead + 1 : sum->waker_lead - 1;
}

static void count(struct summed_thread *thread, const struct placed_sample *held, uint64_t outside_ns)
{
    const struct stack_sample *sample = &held->sample;
    enum hotspot_state state = !sample->off_cpu    ? HOTSPOT_RUNNING
                               : sample->preempted ? HOTSPOT_PREEMPTED
                                                   : HOTSPOT_ASLEEP;
    struct place_sum *sum = sum_for(thread, state, held->place);

    if (!sum)
        return;
    sum->hotspot.ns += sample->weight_ns;
    sum->hotspot.outside_ns += outside_ns;
    sum->hotspot.polls += held->polls;
    sum->hotspot.runnable += held->runnable;
    thread->running_ns += sample->off_cpu ? 0 : sample->weight_ns;
    if (state == HOTSPOT_ASLEEP && sample->weight_ns >= LEAST_SLEEP_NS)
        count_sleep(sum, held);
}

/* False while it has to be held. What follows the last task is no part of a loop, and is never counted. */
static bool settle(struct hotspot_sums *sums, const struct placed_sample *held, uint64_t until)
{
    const struct stack_sample *sample = &held->sample;
    uint64_t end = span_of(sample).to;
    const struct summed_thread *owner = table_get(&sums->threads, sample->pid, sample->thread);
    bool is_caller = has_loop(owner);

    if (!is_caller)
        owner = table_get(&sums->threads, sample->pid, 0);
    if (end > until || !owner || !owner->in_tasks || sample->time > owner->last_start)
        return elapsed(end, until) > FORGET_AFTER_NS;

    uint64_t outside_ns = time_outside(owner->in_tasks, sample);
    struct summed_thread *thread = get_thread(sums, sample->pid, sample->thread, end);
    if (thread && (outside_ns > sample->weight_ns / 10 || !is_caller))
        count(thread, held, outside_ns);
    return true;
}

void hotspot_sums_settle(struct hotspot_sums *sums, uint64_t until)
{
    size_t kept = 0;

    array_for_each(held, &sums->held) {
        if (!settle(sums, held, until))
            sums->held.items[kept++] = *held;
    }
    sums->held.count = kept;
}

struct hotspot_sender {
    struct hotspot_sums *sums;
    struct stream *stream;
    uint64_t time;
};

static bool mark_wakers(void *context, uint64_t pid, uint64_t id, void *value)
{
    struct hotspot_sums *sums = context;
    struct summed_thread *thread = value, *process = table_get(&sums->threads, pid, 0);

    if (id && process && !has_loop(thread))
        process->running_ns += thread->running_ns;
    array_for_each(sum, &thread->places) {
        if (sum->waker_lead * 2 < sum->rounds.count)
            sum->hotspot.other = 0;

        struct summed_thread *waker = table_get(&sums->threads, pid, sum->hotspot.other);
        if (waker && sum->hotspot.other && has_loop(thread))
            waker->is_waker = true;
    }
    return false;
}

static int compare_by_time(const void *left, const void *right)
{
    uint64_t a = ((const struct place_sum *)left)->hotspot.ns,
             b = ((const struct place_sum *)right)->hotspot.ns;

    return (a < b) - (a > b);
}

static void send_place(const struct hotspot_sender *sender, const struct summed_thread *thread,
                       const struct place_sum *sum)
{
    struct hotspot hotspot = sum->hotspot;
    char stack[ANNOTATION_TEXT_LIMIT], call[FUNCTION_NAME_SIZE];
    bool sleeps = hotspot.state == HOTSPOT_ASLEEP;

    place_print_stack(&sum->place, sender->sums->source, stack, sizeof(stack));
    place_shorten_name(call, sum->place.call);
    hotspot.time = sender->time;
    hotspot.stack = stack;
    hotspot.call = call;
    hotspot.system_call = sleeps ? sum->place.system_call : "";
    hotspot.wait = sleeps ? sum->place.wait : WAIT_UNKNOWN;
    /* A caller is named by its events, but those do not have Python's name. */
    bool is_named = thread->tasks && !(sum->place.own && sum->place.own->frame->kind == STACK_FRAME_PYTHON);
    hotspot.thread_name = is_named || sum != thread->places.items ? "" : sum->place.thread_name;
    hotspot.paced = sum->rounds.absorbed;
    hotspot.fixed = sum->rounds.added;
    hotspot_send_note(sender->stream, &hotspot);
}

static void send_places(const struct hotspot_sender *sender, struct summed_thread *thread)
{
    struct place_sum rest[HOTSPOT_STATE_COUNT] = {0};

    if (thread->places.count)
        qsort(thread->places.items, thread->places.count, sizeof(struct place_sum), compare_by_time);
    array_for_each(sum, &thread->places) {
        if (sum < thread->places.items + SENT_PLACE_LIMIT) {
            send_place(sender, thread, sum);
        } else {
            rest[sum->hotspot.state].hotspot.ns += sum->hotspot.ns;
            rest[sum->hotspot.state].hotspot.outside_ns += sum->hotspot.outside_ns;
        }
    }
    for (enum hotspot_state state = 0; state < HOTSPOT_STATE_COUNT; state++) {
        rest[state].place = (struct place){.call = "", .system_call = "", .thread_name = ""};
        rest[state].hotspot.track = thread->track;
        rest[state].hotspot.state = state;
        if (rest[state].hotspot.ns)
            send_place(sender, thread, &rest[state]);
    }
}

/* The main thread is listed because it often starts a thread for each task. */
static bool is_listed(const struct summed_thread *thread, const struct summed_thread *process)
{
    return has_loop(thread) || thread->is_waker || thread->track.thread == thread->track.pid ||
           (thread->running_ns && thread->running_ns >= LISTED_SHARE * process->running_ns);
}

static bool send_thread(void *context, uint64_t pid, uint64_t id, void *value)
{
    const struct hotspot_sender *sender = context;
    struct summed_thread *thread = value, *process = table_get(&sender->sums->threads, pid, 0);

    if (!id || !process)
        return false;
    if (is_listed(thread, process)) {
        send_places(sender, thread);
        return false;
    }
    array_for_each(sum, &thread->places) {
        struct place_sum *shared =
            sum->hotspot.state == HOTSPOT_RUNNING ? sum_for(process, HOTSPOT_RUNNING, sum->place) : NULL;

        if (shared) {
            shared->hotspot.ns += sum->hotspot.ns;
            shared->hotspot.outside_ns += sum->hotspot.outside_ns;
        }
    }
    return false;
}

static bool start_again(void *context, uint64_t pid, uint64_t id, void *value)
{
    const struct hotspot_sender *sender = context;
    struct summed_thread *thread = value;

    (void)pid;
    if (!id)
        send_places(sender, thread);
    thread->places.count = thread->running_ns = 0;
    thread->is_waker = false;
    if (elapsed(thread->heard_of, sender->time) < (has_loop(thread) ? FORGET_AFTER_NS : NS_PER_S))
        return false;
    free_thread(thread);
    return true;
}

void hotspot_sums_send(struct hotspot_sums *sums, struct stream *stream, uint64_t time)
{
    struct hotspot_sender sender = {sums, stream, time};

    table_sweep(&sums->threads, mark_wakers, sums);
    table_sweep(&sums->threads, send_thread, &sender);
    table_sweep(&sums->threads, start_again, &sender);
}

void hotspot_sums_clear(struct hotspot_sums *sums)
{
    table_clear(&sums->threads, free_thread);
    free(sums->held.items);
}
