#include "analysis/stats/memory.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/stats/counters.h"
#include "lib/base/names.h"
#include "model/frame.h"

#define PROCESS_LIMIT 256
#define CALLER_LIMIT 64 /* of a process; the rest share one name */
#define FIRST_BIN_NS (4 * NS_PER_MS)
/* Sizes from a file may be anything, and their sums must not overflow. */
#define BYTES_LIMIT (1LL << 36)

/* A shorter or smaller rise may be a warm-up. */
#define LEAST_LEAK_NS (800 * NS_PER_MS)
#define LEAST_LEAK_BUFFERS 6

static struct process_memory *get_process(struct memory_stats *stats, uint32_t pid, uint64_t time)
{
    struct process_memory *process = table_get(&stats->by_pid, 0, pid);

    /* The joiner holds stages back, so they may come after the news of their process's end. */
    if (process && (!process->ended_at || time <= process->ended_at))
        return process;
    if (stats->list.count == PROCESS_LIMIT) {
        stats->left_out++;
        return NULL;
    }
    process = *array_append(&stats->list) = allocate(sizeof(*process));
    *process = (struct process_memory){.pid = pid, .first_at = time};
    table_put(&stats->by_pid, 0, pid, process);
    return process;
}

static struct memory_caller *get_caller(struct process_memory *process, const char *name, uint64_t time)
{
    array_for_each(caller, &process->callers) {
        if (strncmp((*caller)->name, name, NAME_LENGTH_LIMIT) == 0)
            return *caller;
    }
    if (process->callers.count >= CALLER_LIMIT && strcmp(name, UNKNOWN_CALLER) != 0)
        return get_caller(process, UNKNOWN_CALLER, time);

    struct memory_caller *caller = *array_append(&process->callers) = allocate(sizeof(*caller));
    caller->name = copy_text(name);
    caller->origin = time;
    caller->bin_ns = FIRST_BIN_NS;
    return caller;
}

static void note_peak(struct memory_caller *caller, uint64_t time)
{
    for (; elapsed(caller->origin, time) / caller->bin_ns >= PEAK_BINS; caller->bin_ns *= 2) {
        for (size_t i = 1; i < PEAK_BINS; i++) {
            if (caller->peaks[i].time)
                caller->peaks[i / 2] = caller->peaks[i];
            caller->peaks[i].time = 0;
        }
    }
    caller->highest = (struct memory_peak){time, caller->buffers, caller->bytes};
    caller->peaks[elapsed(caller->origin, time) / caller->bin_ns] = caller->highest;
}

static void take_call(struct process_memory *process, const struct stage *stage)
{
    int sign = stage->role == STAGE_ALLOCATE ? 1 : -1;

    if (stage->error && sign > 0 && process->failures++ == 0)
        process->first_failure_at = stage->begin;
    if (stage->error)
        return;
    process->allocations += sign > 0;
    process->allocations_since_task +=
        sign > 0 && process->first_task_at && stage->begin >= process->first_task_at;
    process->unknown_frees += sign < 0 && !stage->caller;
    if (!stage->caller)
        return;

    struct memory_caller *caller = get_caller(process, stage->caller, stage->begin);
    caller->buffers += sign;
    caller->bytes += sign * (int64_t)MIN(stage->bytes, (uint64_t)BYTES_LIMIT);
    if (caller->buffers > caller->highest.buffers)
        note_peak(caller, stage->begin);
}

static void take_counter(struct process_memory *process, const struct counter *counter)
{
    process->live_bytes = MAX(counter->thousandths, 0) / 1000;
    process->peak_bytes = MAX(process->peak_bytes, process->live_bytes);
    process->is_partial |= strcmp(counter->name, PARTIAL_MEMORY_COUNTER) == 0;
}

static void take_task(struct process_memory *process, const struct task *task)
{
    if (process && !process->first_task_at)
        process->first_task_at = task_start_or_begin(task);
}

/* A frame counts once for each process that it passed through. */
static void take_frame(struct memory_stats *stats, const struct frame *frame)
{
    array_for_each(process, &stats->list) {
        size_t i = 0;

        while (i < frame->stage_count && frame->stages[i].track.pid != (*process)->pid)
            i++;
        (*process)->frames += i < frame->stage_count && frame->end >= (*process)->first_at &&
                              (!(*process)->ended_at || frame->begin <= (*process)->ended_at);
    }
}

static void end_process(struct memory_stats *stats, uint32_t pid, uint64_t time)
{
    struct process_memory *process = table_get(&stats->by_pid, 0, pid);

    if (process && !process->ended_at)
        process->ended_at = time;
}

static bool read_call(struct stage *stage, const struct item *item)
{
    return is_annotation(item->kind) && item->annotation->category == CATEGORY_STAGE &&
           stage_read_any(stage, item) && (stage->role == STAGE_ALLOCATE || stage->role == STAGE_FREE);
}

bool memory_read_failure(struct stage *stage, const struct item *item)
{
    return read_call(stage, item) && stage->role == STAGE_ALLOCATE && stage->error;
}

struct process_memory *memory_take(struct memory_stats *stats, const struct item *item)
{
    struct process_memory *process;
    struct stage stage;

    if (item->kind == ITEM_COUNTER && item->counter->kind == COUNTER_MEMORY) {
        if ((process = get_process(stats, item->counter->owner, item->counter->time)))
            take_counter(process, item->counter);
        return process;
    }
    if (read_call(&stage, item) && (process = get_process(stats, stage.track.pid, stage.begin)))
        take_call(process, &stage);
    else if (item->kind == ITEM_TASK)
        take_task(table_get(&stats->by_pid, 0, item->task->pid), item->task);
    else if (item->kind == ITEM_FRAME)
        take_frame(stats, item->frame);
    else if (item->kind == ITEM_INSTANT && strcmp(item->annotation->name, MEMORY_RELEASED) == 0)
        end_process(stats, item->annotation->track.pid, item->annotation->begin);
    for (size_t i = 0; item->kind == ITEM_END && i < stats->list.count; i++)
        end_process(stats, stats->list.items[i]->pid, item->end->time);
    return NULL;
}

static void free_process(struct process_memory *process)
{
    array_for_each(caller, &process->callers) {
        free((char *)(*caller)->name);
        free(*caller);
    }
    free(process->callers.items);
    free(process);
}

void memory_forget(struct memory_stats *stats, uint32_t pid)
{
    size_t kept = 0;

    table_remove(&stats->by_pid, 0, pid);
    array_for_each(process, &stats->list) {
        if ((*process)->pid == pid)
            free_process(*process);
        else
            stats->list.items[kept++] = *process;
    }
    stats->list.count = kept;
}

void memory_free(struct memory_stats *stats)
{
    array_for_each(process, &stats->list)
        free_process(*process);
    free(stats->list.items);
    table_clear(&stats->by_pid, NULL);
}

/* The last peak up to `eighths` of the span. Before the first one, the function held nothing. */
static struct memory_peak peak_at(const struct memory_caller *caller, struct span span, unsigned eighths)
{
    uint64_t time = eighths == 8 ? span.to : span.from + span_length(span) / 8 * eighths;
    struct memory_peak found = {.time = time};

    for (const struct memory_peak *peak = caller->peaks; peak < caller->peaks + PEAK_BINS; peak++) {
        if (peak->time && peak->time <= time)
            found = *peak;
    }
    return found;
}

/* Whether it rose in each of the last three parts of `eighths`, and was not slowing down as a pool does. */
static bool rises_steadily(const struct memory_caller *caller, struct span span, unsigned eighths)
{
    int64_t rises[3];

    for (unsigned i = 0; i < COUNT_OF(rises); i++) {
        rises[i] = peak_at(caller, span, 8 - i * eighths).buffers -
                   peak_at(caller, span, 8 - (i + 1) * eighths).buffers;
        if (rises[i] <= 0)
            return false;
    }
    return 4 * rises[0] >= rises[1] + rises[2];
}

static struct memory_growth growth_in(const struct process_memory *process,
                                      const struct memory_caller *caller, struct span span)
{
    struct memory_peak middle = peak_at(caller, span, 4), last = peak_at(caller, span, 8);
    int64_t risen = last.buffers - peak_at(caller, span, 0).buffers;
    uint64_t rising_ns = elapsed(middle.time, last.time);

    if (last.buffers <= middle.buffers || last.bytes <= middle.bytes || !rising_ns)
        return (struct memory_growth){0};

    uint64_t interval_ns = rising_ns / (last.buffers - middle.buffers);
    bool goes_on = elapsed(last.time, span.to) <= MAX(span_length(span) / 10, 2 * interval_ns);
    /* After a late attach, a pool seems to grow while it replaces the buffers that we never saw. */
    bool may_be_replacing = process->is_partial && 2 * process->unknown_frees >= (uint64_t)risen;
    return (struct memory_growth){
        (double)(last.bytes - middle.bytes) * NS_PER_S / (goes_on ? rising_ns : span.to - middle.time),
        goes_on && !may_be_replacing && risen >= LEAST_LEAK_BUFFERS && span_length(span) >= LEAST_LEAK_NS &&
            (rises_steadily(caller, span, 2) || rises_steadily(caller, span, 1))};
}

struct memory_growth memory_growth_of(const struct process_memory *process,
                                      const struct memory_caller *caller)
{
    /* Loading models comes before the first task. A leak stops growing once the memory has run out. */
    uint64_t from = process->first_task_at ?: process->first_at;
    struct memory_growth until_failure =
        growth_in(process, caller, (struct span){from, MAX(from, process->first_failure_at)});

    return until_failure.is_leak
               ? until_failure
               : growth_in(process, caller, (struct span){from, MAX(from, process->ended_at)});
}

double memory_growth_rate(const struct process_memory *process)
{
    double sum = 0;

    array_for_each(caller, &process->callers)
        sum += memory_growth_of(process, *caller).bytes_per_second;
    return sum;
}

double memory_allocations_per_frame(const struct process_memory *process)
{
    uint64_t allocations = process->first_task_at ? process->allocations_since_task : process->allocations;

    return process->frames ? (double)allocations / process->frames : -1;
}
