#include "model/decoder/thread_states.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"
#include "model/core.h"
#include "model/probes.h"

#define PROCESS_LIMIT 1024
/* For each process; beyond it, all are forgotten and learned again. */
#define THREAD_LIMIT 512
#define READER_LIMIT 4
#define WAITER_LIMIT 8
#define OFFCPU_HISTORY 128
#define LONG_WAIT_NS (20 * NS_PER_MS)

/* One time that a thread was off the CPU. */
struct offcpu_entry {
    struct span span;
    /* The wait for a CPU with which it ended: all of it, if the thread was preempted. */
    uint64_t likely_wait_ns, longest_wait_ns;
};

struct offcpu_sum {
    uint64_t off_ns, likely_wait_ns, longest_wait_ns;
    bool complete; /* the history still holds every period in the window */
};

struct watched_thread {
    uint64_t known_since, running_since;         /* 0 until it has been seen to switch */
    struct offcpu_entry history[OFFCPU_HISTORY]; /* a ring */
    uint64_t period_count;
    uint64_t woken_at;
    bool has_python_name;
};

struct watched_process {
    bool sees_wakeups;
    struct table threads;
    uint32_t readers[READER_LIMIT]; /* of the driver's completions */
    size_t reader_count;
};

static void free_process(void *process)
{
    if (process)
        table_clear(&((struct watched_process *)process)->threads, free);
    free(process);
}

void thread_states_forget(struct thread_states *states, uint32_t pid)
{
    free_process(table_remove(&states->processes, 0, pid));
}

void thread_states_clear(struct thread_states *states)
{
    table_clear(&states->processes, free_process);
}

static void note_reader(struct watched_process *process, uint32_t thread)
{
    for (size_t i = 0; i < MIN(process->reader_count, READER_LIMIT); i++) {
        if (process->readers[i] == thread)
            return;
    }
    process->readers[process->reader_count++ % READER_LIMIT] = thread;
}

static struct watched_thread *watch_thread(struct watched_process *process, uint32_t id)
{
    struct watched_thread *thread = table_get(&process->threads, 0, id);

    if (thread)
        return thread;
    if (table_count(&process->threads) >= THREAD_LIMIT)
        table_clear(&process->threads, free);
    table_put(&process->threads, 0, id, thread = allocate(sizeof(*thread)));
    return thread;
}

/* The probes pick the threads: one that hits none has nothing to do with the runtime. */
static void take_probe_hit(struct watched_process *process, const struct event *event)
{
    if (event_traits(event) & TRAIT_COMPLETES)
        note_reader(process, event->tid);
    watch_thread(process, event->tid);
}

static bool read_gil_note(const struct event *event, struct gil_note *note)
{
    if (event->data_size < sizeof(*note))
        return false;
    memcpy(note, event->data, sizeof(*note));
    return true;
}

/* Python does not give its names of threads to the kernel. */
static void watch_python_thread(struct watched_process *process, struct track track,
                                const char name[GIL_NOTE_NAME_SIZE], struct sink *sink)
{
    struct watched_thread *thread = watch_thread(process, track.thread);
    char text[GIL_NOTE_NAME_SIZE + 1];

    if (!name[0] || thread->has_python_name)
        return;
    thread->has_python_name = true;
    snprintf(text, sizeof(text), "%.*s", GIL_NOTE_NAME_SIZE, name);
    sink_send(sink, ITEM_NAME, .naming = &(struct naming){track.pid, track.thread, text});
}

/* Threads that share the GIL delay each other, whether they call the runtime or not. */
static void watch_gil_threads(struct watched_process *process, const struct event *event, struct sink *sink)
{
    struct gil_note note;

    if (!read_gil_note(event, &note))
        return;
    if (note.holder)
        watch_python_thread(process, (struct track){event->pid, note.holder}, note.holder_name, sink);
    watch_python_thread(process, (struct track){event->pid, event->tid}, note.name, sink);
}

static void show_offcpu(const struct watched_thread *thread, const struct event *event,
                        const struct offcpu_entry *period, struct sink *sink)
{
    uint64_t woken_at = period->span.to - period->likely_wait_ns;
    struct gil_note note = {0};
    bool is_gil = read_gil_note(event, &note);
    const struct thread_state states[] = {
        {THREAD_RUNNING, event->pid, event->tid, .from = thread->running_since, .to = period->span.from},
        {THREAD_WAITING_FOR_GIL, event->pid, event->tid, is_gil ? period->span.from : 0, woken_at,
         note.holder, note.is_holder_asleep},
        {THREAD_WAITING, event->pid, event->tid, .from = woken_at, .to = period->span.to},
    };

    for (const struct thread_state *state = states; state < states + COUNT_OF(states); state++) {
        if (state->from && state->from < state->to)
            sink_send(sink, ITEM_THREAD_STATE, .thread_state = state);
    }
}

static void take_offcpu(struct watched_thread *thread, const struct event *event, struct sink *sink)
{
    struct span span = {clamp(event->value[0], thread->running_since, event->time), event->time};
    uint64_t length = elapsed(span.from, span.to);
    bool preempted = event->value[1];
    struct offcpu_entry period = {span, preempted ? length : MIN(length, event->value[3]),
                                  preempted ? length : MIN(length, event->value[2])};

    show_offcpu(thread, event, &period, sink);
    thread->history[thread->period_count++ % OFFCPU_HISTORY] = period;
    thread->known_since = thread->known_since ? thread->known_since : span.from;
    thread->running_since = span.to;
    /* The kernel gives only the sum of several waits, so a short one may belong to other sleeps. */
    if (!preempted)
        thread->woken_at =
            period.likely_wait_ns >= MAX(LONG_WAIT_NS, length / 2) ? span.to - period.likely_wait_ns : 0;
}

void thread_states_take(struct thread_states *states, const struct event *event, struct sink *sink)
{
    struct watched_process *process = table_get(&states->processes, 0, event->pid);
    struct watched_thread *thread;

    if (event->type == NOTE_SWITCHES) {
        thread_states_forget(states, event->pid);
        process = NULL;
    }
    /* A flight recorder's events may begin after the note that watching has started. */
    if (!process && table_count(&states->processes) < PROCESS_LIMIT &&
        (event->type == NOTE_OFF_CPU || (event->type == NOTE_SWITCHES && event->value[0])))
        table_put(&states->processes, 0, event->pid, process = allocate(sizeof(*process)));
    if (!process)
        return;
    if (!event_is_note(event))
        take_probe_hit(process, event);
    if (event->type != NOTE_OFF_CPU)
        return;
    process->sees_wakeups = event->value[4];
    watch_gil_threads(process, event, sink);
    if ((thread = table_get(&process->threads, 0, event->tid)))
        take_offcpu(thread, event, sink);
}

uint64_t thread_states_woken_at(const struct thread_states *states, uint32_t pid, uint32_t id)
{
    const struct watched_process *process = table_get(&states->processes, 0, pid);
    const struct watched_thread *thread = process ? table_get(&process->threads, 0, id) : NULL;

    return thread ? thread->woken_at : 0;
}

static uint64_t tail_within(struct span span, uint64_t length, struct span window)
{
    return elapsed(MAX(elapsed(length, span.to), window.from), MIN(span.to, window.to));
}

static struct offcpu_sum sum_offcpu(const struct watched_thread *thread, struct span window)
{
    struct offcpu_sum sum = {.complete = thread->period_count <= OFFCPU_HISTORY};

    for (uint64_t age = 1; age <= MIN(thread->period_count, OFFCPU_HISTORY); age++) {
        const struct offcpu_entry *period = &thread->history[(thread->period_count - age) % OFFCPU_HISTORY];
        struct span span = period->span;

        sum.off_ns += tail_within(span, span.to - span.from, window);
        sum.likely_wait_ns += tail_within(span, period->likely_wait_ns, window);
        sum.longest_wait_ns += tail_within(span, period->longest_wait_ns, window);
        if (span.from <= window.from) {
            sum.complete = true;
            break;
        }
    }
    return sum;
}

/* The threads that a task depended on, each with its wait for a CPU at those times. */
struct waiters {
    const struct watched_process *process;
    struct waiter {
        uint32_t thread;
        uint64_t wait_ns;
    } all[WAITER_LIMIT];
};

/* With `had_work`, the thread was needed throughout the window, so a sleep there was a wait if it can be. */
static void add_wait(struct waiters *waiters, uint32_t id, struct span window, bool had_work)
{
    const struct watched_thread *thread = table_get(&waiters->process->threads, 0, id);
    struct waiter *waiter = waiters->all;

    while (waiter < waiters->all + WAITER_LIMIT - 1 && waiter->thread && waiter->thread != id)
        waiter++;
    if (!thread || window.from >= window.to || (waiter->thread && waiter->thread != id))
        return;

    struct offcpu_sum sum = sum_offcpu(thread, window);
    waiter->thread = id;
    waiter->wait_ns += had_work ? sum.longest_wait_ns : sum.likely_wait_ns;
}

static void add_step_waits(struct waiters *waiters, const struct step *step, uint64_t work_end)
{
    const struct watched_process *process = waiters->process;

    add_wait(waiters, step->thread, (struct span){work_end, step->ready ? step->ready : step->begin}, true);
    if (step->kind == STEP_OPERATOR) {
        add_wait(waiters, step->thread, (struct span){step->begin, step->end}, false);
        return;
    }
    /* An FC seems to run until its completion is read. */
    for (size_t i = 0; i < MIN(process->reader_count, READER_LIMIT); i++)
        add_wait(waiters, process->readers[i], (struct span){step->start, MAX(step->end, step->noticed)},
                 false);
}

static void describe_latency(const struct watched_process *process, struct task *task)
{
    struct waiters waiters = {.process = process};
    uint64_t work_end = task->start;

    if (task->step_count && task->steps[0].thread != task->thread)
        add_wait(&waiters, task->thread, (struct span){task->start, task->steps[0].begin}, false);
    for (const struct step *step = task->steps; step < task->steps + task->step_count; step++) {
        add_step_waits(&waiters, step, work_end);
        work_end = MAX(work_end, step->end);
    }
    add_wait(&waiters, task->result_thread, (struct span){work_end, task->asked}, false);
    add_wait(&waiters, task->result_thread, (struct span){MAX(work_end, task->asked), task->result},
             task->step_count > 0);

    for (const struct waiter *waiter = waiters.all; waiter < waiters.all + WAITER_LIMIT; waiter++) {
        if (waiter->wait_ns > task->states.wait_ns) {
            task->states.wait_ns = MIN(waiter->wait_ns, task->result - task->start);
            task->states.waiter = waiter->thread;
        }
    }
    /* Where a woken thread's wait cannot be seen, seeing none says nothing. */
    task->states.has_wait = process->sees_wakeups || task->states.wait_ns;
}

static void describe_between(const struct watched_thread *caller, struct task *task)
{
    struct span window = {elapsed(task->between_ns, task->start), task->start};
    struct offcpu_sum sum = sum_offcpu(caller, window);

    if (!sum.complete || caller->known_since > window.from)
        return;
    task->states.has_between = true;
    task->states.between_running_ns = elapsed(sum.off_ns, task->between_ns);
    task->states.between_waiting_ns = sum.likely_wait_ns;
}

static void describe_late(const struct watched_thread *caller, struct task *task)
{
    struct span window = {elapsed(task->late_ns, task->asked), task->asked};
    struct offcpu_sum sum = sum_offcpu(caller, window);

    if (!sum.complete || caller->known_since > window.from)
        return;
    task->states.has_late = true;
    task->states.late_running_ns = elapsed(sum.off_ns, task->late_ns);
    task->states.late_waiting_ns = sum.likely_wait_ns;
}

void thread_states_describe(const struct thread_states *states, struct task *task)
{
    const struct watched_process *process = table_get(&states->processes, 0, task->pid);
    const struct watched_thread *caller = process ? table_get(&process->threads, 0, task->thread) : NULL;

    if (!caller || !caller->known_since)
        return;
    if (task->has_between)
        describe_between(caller, task);
    if (task->late_ns && task->result_thread == task->thread)
        describe_late(caller, task);
    if (task_has_latency(task) && caller->known_since <= task->result)
        describe_latency(process, task);
}
