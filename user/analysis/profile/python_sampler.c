#include "analysis/profile/python_sampler.h"

#include <stdlib.h>
#include <string.h>

#include "lib/python/stack.h"
#include "lib/python/watch.h"

#define SHORTEST_PERIOD_NS (NS_PER_S / 499)
#define LONGEST_PERIOD_NS (NS_PER_S / 47)
/* A thread that runs in short bursts is asleep at most readings, so a sample may take one from this far away.
 */
#define FARTHEST_READING_NS (50 * NS_PER_MS)
#define IDLE_NS (5 * NS_PER_S)

struct sampled_python {
    bool has_program; /* its first mapping has been looked at */
    bool is_python;
    struct python_interpreter interpreter;
    uint64_t binary;
    struct python_watch *watch;
    uint64_t sampled_at;
};

static uint64_t period_of(const struct python_sampler *sampler)
{
    return clamp(sampler->source->sampling.period_ns, SHORTEST_PERIOD_NS, LONGEST_PERIOD_NS);
}

static void start_watch(struct python_sampler *sampler, struct sampled_python *process, pid_t pid)
{
    if (process->watch || !process->is_python)
        return;
    process->watch = python_watch_start(pid, &process->interpreter,
                                        sampler->sees_sleeps ? PYTHON_ALL_STACKS : PYTHON_RUNNING_STACKS,
                                        period_of(sampler));
    process->is_python = process->watch;
}

static void free_process(void *process)
{
    if (process)
        python_watch_stop(((struct sampled_python *)process)->watch);
    free(process);
}

static void forget_process(struct python_sampler *sampler, uint32_t pid)
{
    struct sampled_python *process = table_remove(&sampler->processes, 0, pid);

    if (process && process->watch)
        table_remove_group(&sampler->sleeps, pid, NULL);
    if (process && process->is_python)
        table_remove_group(&sampler->sent, pid, NULL);
    free_process(process);
}

void python_sampler_clear(struct python_sampler *sampler)
{
    table_clear(&sampler->processes, free_process);
    table_clear(&sampler->sleeps, NULL);
    table_clear(&sampler->sent, NULL);
}

static struct sampled_python *add_process(struct python_sampler *sampler, uint32_t pid)
{
    struct sampled_python *process = allocate(sizeof(*process));

    table_put(&sampler->processes, 0, pid, process);
    return process;
}

static void take_mapping(struct python_sampler *sampler, const struct profile_record *record)
{
    struct sampled_python *process = table_get(&sampler->processes, 0, record->pid);

    process = process ? process : add_process(sampler, record->pid);
    if (process->is_python || record->map.binary == NO_BINARY)
        return;

    const struct binary *binary = sampler->source->binaries.items[record->map.binary];
    if (binary->image && (!process->has_program || python_is_usual_name(binary->path)))
        process->is_python = python_interpreter_in(binary->image->file, record->map.start, record->map.offset,
                                                   &process->interpreter);
    process->has_program = true;
    process->binary = record->map.binary;
    if (!sampler->is_lazy)
        start_watch(sampler, process, record->pid);
}

static void take_fork(struct python_sampler *sampler, const struct profile_record *record)
{
    forget_process(sampler, record->pid);

    const struct sampled_python *parent = table_get(&sampler->processes, 0, record->parent.pid);
    if (!parent)
        return;

    struct sampled_python *child = add_process(sampler, record->pid);
    *child = *parent;
    child->watch = NULL;
    if (!sampler->is_lazy)
        start_watch(sampler, child, record->pid);
}

static void send_reading(const struct python_sampler *sampler, const struct profile_record *before,
                         const struct sampled_python *process, const struct python_reading *reading,
                         uint64_t instruction, bool is_repeated)
{
    struct profile_record record = {
        .kind = RECORD_PYTHON,
        .time = before->time,
        .pid = before->pid,
        .thread = before->thread,
        .python = {reading ? python_stack_from(reading) : NULL, instruction, reading ? reading->frame : 0,
                   process->binary, is_repeated},
    };

    sampler->handle(sampler->context, &record, NULL);
}

static uint64_t distance(const struct python_reading *reading, uint64_t time)
{
    return reading ? elapsed(reading->end, time) + elapsed(time, reading->begin) : UINT64_MAX;
}

/* The nearest reading in one direction at which the thread ran, or NULL. */
static const struct python_reading *find_running(struct python_readings readings, uint64_t time, int step)
{
    for (size_t i = readings.next - (step < 0);
         i < readings.count && distance(readings.items[i], time) <= FARTHEST_READING_NS; i += step) {
        if (readings.items[i]->state == PYTHON_RUNNING)
            return readings.items[i];
    }
    return NULL;
}

static bool are_in_same_call(const struct python_reading *one, const struct python_reading *other)
{
    return one->instruction == other->instruction && one->frames_size == other->frames_size &&
           memcmp(one->frames, other->frames, one->frames_size) == 0;
}

/*
 * Sends the readings on both sides of a sample, the nearer first. They have an instruction, by which the
 * sample's native frames may be joined to them, only if they are close to the sample or agree with each
 * other.
 */
static void send_around(struct python_sampler *sampler, const struct profile_record *sample,
                        const struct sampled_python *process)
{
    struct python_readings all = python_watch_readings(process->watch, sample->thread, sample->time);
    const struct python_reading *sides[] = {find_running(all, sample->time, -1),
                                            find_running(all, sample->time, 1)};
    size_t nearer = distance(sides[1], sample->time) < distance(sides[0], sample->time);
    bool may_join =
        all.next > 0 && all.next < all.count &&
        (all.items[all.next]->begin - all.items[all.next - 1]->begin <= period_of(sampler) * 5 / 2 ||
         are_in_same_call(all.items[all.next - 1], all.items[all.next]));
    uint64_t sent = (uintptr_t)table_get(&sampler->sent, sample->pid, sample->thread), latest = sent;

    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        const struct python_reading *reading = sides[nearer ^ i];
        bool is_neighbour = may_join && reading && reading == all.items[all.next - 1 + (nearer ^ i)];

        if (i == 0 || is_neighbour)
            send_reading(sampler, sample, process, reading, is_neighbour ? reading->instruction : 0,
                         is_neighbour && reading->begin <= sent);
        if (is_neighbour)
            latest = MAX(latest, reading->begin);
    }
    if (latest != sent)
        table_put(&sampler->sent, sample->pid, sample->thread, (void *)(uintptr_t)latest);
}

/* A thread that is off the CPU does not move, so any reading from that time is exact. */
static void end_sleep(struct python_sampler *sampler, const struct profile_record *end, uint64_t since)
{
    const struct sampled_python *process = table_get(&sampler->processes, 0, end->pid);

    if (since && process && process->watch && !python_watch_has_failed(process->watch))
        send_reading(sampler, end, process,
                     python_watch_between(process->watch, end->thread, since, end->time), 0, false);
}

struct last_record {
    struct python_sampler *sampler;
    uint64_t time;
};

static bool end_last_sleep(void *context, uint64_t pid, uint64_t thread, void *since)
{
    const struct last_record *last = context;

    end_sleep(last->sampler, &(struct profile_record){.time = last->time, .pid = pid, .thread = thread},
              (uintptr_t)since);
    return true;
}

static void take_for_python(struct python_sampler *sampler, struct sampled_python *process,
                            const struct profile_record *record, const struct thread_snapshot *snapshot)
{
    if (record->kind == RECORD_SAMPLE) {
        process->sampled_at = record->time;
        start_watch(sampler, process, record->pid);
    }
    if (!process->watch || python_watch_has_failed(process->watch))
        return;
    if (record->kind == RECORD_SAMPLE && sampler->source->sampling.period_ns && !snapshot->at_switch)
        send_around(sampler, record, process);
    else if (record->kind == RECORD_SLEEP || record->kind == RECORD_PREEMPT)
        table_put(&sampler->sleeps, record->pid, record->thread, (void *)(uintptr_t)record->time);
    else if (record->kind == RECORD_EXIT)
        table_remove(&sampler->sent, record->pid, record->thread);
    else if (record->kind == RECORD_RESUME)
        end_sleep(sampler, record, (uintptr_t)table_remove(&sampler->sleeps, record->pid, record->thread));
}

void python_sampler_take(void *context, const struct profile_record *record,
                         const struct thread_snapshot *snapshot)
{
    struct python_sampler *sampler = context;
    struct sampled_python *process = table_get(&sampler->processes, 0, record->pid);

    if (record->kind == RECORD_END) {
        table_sweep(&sampler->sleeps, end_last_sleep, &(struct last_record){sampler, record->time});
        python_sampler_clear(sampler);
    } else if (record->kind == RECORD_MAP) {
        take_mapping(sampler, record);
    } else if (record->kind == RECORD_FORK && record->pid != record->parent.pid) {
        take_fork(sampler, record);
    } else if (record->kind == RECORD_EXEC ||
               (record->kind == RECORD_EXIT && record->thread == record->pid)) {
        forget_process(sampler, record->pid);
    } else if (process && process->is_python) {
        take_for_python(sampler, process, record, snapshot);
    }
    sampler->handle(sampler->context, record, snapshot);
}

static bool forget_old(void *context, uint64_t group, uint64_t pid, void *value)
{
    struct python_sampler *sampler = context;
    struct sampled_python *process = value;

    (void)group, (void)pid;
    if (process->watch && sampler->is_lazy && !sampler->sees_sleeps &&
        elapsed(process->sampled_at, sampler->taken_until) > IDLE_NS) {
        python_watch_stop(process->watch);
        process->watch = NULL;
    }
    if (process->watch)
        python_watch_forget(process->watch, elapsed(FARTHEST_READING_NS, sampler->taken_until));
    sampler->is_watching |= process->watch != NULL;
    return false;
}

uint64_t python_sampler_prepare(struct python_sampler *sampler, uint64_t now)
{
    sampler->is_watching = false;
    table_sweep(&sampler->processes, forget_old, sampler);
    python_watch_collect();
    /* A sample has to wait for the reading that follows it. */
    sampler->taken_until =
        now - (sampler->is_watching && sampler->source->sampling.period_ns ? period_of(sampler) * 2 : 0);
    return sampler->taken_until;
}
