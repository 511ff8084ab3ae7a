#include "app/service/gaps.h"

#include <stdlib.h>

#include "analysis/stats/counters.h"
#include "app/service/rhythm.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define LOOP_LIMIT 256
#define THREAD_LIMIT 1024
/* In place of a thread's id. */
#define WHOLE_PROCESS UINT32_MAX
/* A silence that ends this soon after passing its limit is reported at its end, with its whole length. */
#define SILENCE_GRACE_NS NS_PER_S

/* These apply only to multiples. */
#define WARM_UP_TASKS 3
#define LEAST_SILENCE_NS (2 * NS_PER_S)
#define STEADY_TASKS 16
#define STEADY_FOR_NS NS_PER_S

struct gap {
    struct span idle;   /* from a result to the next submit */
    struct span starts; /* of the tasks before and after it */
    uint32_t thread;    /* of the task before it */
    uint64_t silent_limit, gap_limit;
    bool others_went_on; /* its process ran other models meanwhile */
};

/* The tasks of one model in one process. */
struct model_loop {
    uint32_t pid, thread;
    const char *model;
    struct rules rules;
    struct rhythm rhythm;
    uint64_t tasks, first_start, last_start, busy_until;
    struct gap found; /* it has ended, but a task that is still in flight may fill it; or zeros */
    bool silent;      /* now, and an alarm was raised for that */
};

/* The tasks of all models on one thread, or in one process. */
struct calling_thread {
    uint64_t busy_until;
    struct span idle; /* the latest that was long */
};

static void free_loop(void *value)
{
    rhythm_free(&((struct model_loop *)value)->rhythm);
    free(value);
}

static struct model_loop *loop_of(struct gaps *gaps, uint32_t pid, const char *model)
{
    struct model_loop *loop = table_get(&gaps->loops, pid, (uintptr_t)model);

    if (loop)
        return loop;
    if (table_count(&gaps->loops) >= LOOP_LIMIT)
        table_clear(&gaps->loops, free_loop);
    table_put(&gaps->loops, pid, (uintptr_t)model, loop = allocate(sizeof(*loop)));
    loop->pid = pid;
    loop->model = model;
    loop->rules = settings_rules_for(gaps->settings, model);
    return loop;
}

static void note_on_thread(struct gaps *gaps, uint32_t pid, uint32_t id, struct span busy)
{
    struct calling_thread *thread = table_get(&gaps->threads, pid, id);

    if (!thread && table_count(&gaps->threads) >= THREAD_LIMIT)
        table_clear(&gaps->threads, free);
    if (!thread)
        table_put(&gaps->threads, pid, id, thread = allocate(sizeof(*thread)));
    if (thread->busy_until && elapsed(thread->busy_until, busy.from) >= LEAST_STALL_NS)
        thread->idle = (struct span){thread->busy_until, busy.from};
    thread->busy_until = MAX(thread->busy_until, busy.to);
}

/* A thread that went on with other models did not stall. A classifier, say, had no box to look at. */
static struct span idle_of_thread(const struct gaps *gaps, uint32_t pid, uint32_t id, const struct gap *gap)
{
    const struct calling_thread *thread = table_get(&gaps->threads, pid, id);

    if (!thread)
        return gap->idle;

    struct span ended = span_within(thread->idle, gap->idle);
    struct span lasting = span_within((struct span){thread->busy_until, UINT64_MAX}, gap->idle);
    return span_length(ended) > span_length(lasting) ? ended : lasting;
}

/* These two return 0 if there is no limit, or none yet. */
static uint64_t silent_limit(struct model_loop *loop)
{
    const struct limit *limit = &loop->rules.silent;

    if (!limit->times || loop->tasks < STEADY_TASKS || loop->last_start - loop->first_start < STEADY_FOR_NS)
        return limit->ns;
    return MAX(LEAST_SILENCE_NS, (uint64_t)(limit->times * rhythm_median(&loop->rhythm)));
}

static uint64_t gap_limit(struct model_loop *loop)
{
    return loop->rules.gap.times ? rhythm_limit(&loop->rhythm, loop->rules.gap.times) : loop->rules.gap.ns;
}

static bool is_silence(const struct model_loop *loop, uint64_t pause, uint64_t limit)
{
    return limit && pause > limit &&
           !(loop->rules.silent.times && baseline_is_regular_pause(&loop->rhythm.baseline, pause));
}

static bool is_gap(struct model_loop *loop, const struct gap *gap, uint64_t idle)
{
    uint64_t interval = span_length(gap->starts);

    if (!gap->gap_limit || interval <= gap->gap_limit)
        return false;

    /* With little idle time, the next task came late because the last one was slow. */
    uint64_t excess = elapsed(rhythm_median(&loop->rhythm), interval);
    if (!loop->rules.gap.times)
        return idle >= excess / 2;
    return idle >= MAX(LEAST_STALL_NS, excess / 2) &&
           !(interval / 2 > gap->gap_limit && baseline_is_regular_pause(&loop->rhythm.baseline, interval));
}

static struct alarm alarm_of_gap(struct model_loop *loop, enum trigger trigger, const struct gap *gap)
{
    return (struct alarm){.trigger = trigger,
                          .model = loop->model,
                          .pid = loop->pid,
                          .task_id = NO_TASK,
                          .began = gap->idle.from,
                          .due = gap->idle.to,
                          .focus = gap->idle.from,
                          .value_ns = span_length(gap->idle),
                          .usual_ns = rhythm_median(&loop->rhythm),
                          .cause = "gap",
                          .stalled = {loop->pid, gap->thread},
                          .stall = gap->idle,
                          .interval_ns = span_length(gap->starts)};
}

static void raise_gap(struct gaps *gaps, struct model_loop *loop, enum trigger trigger, const struct gap *gap)
{
    struct alarm alarm = alarm_of_gap(loop, trigger, gap);

    /* The rest of the program gave it nothing to do, as when a classifier has no box to look at. */
    if (trigger != TRIGGER_GAP || !gap->others_went_on || !stall_watch_saw_wait_for_work(gaps->watch, &alarm))
        gaps->raise(gaps->context, &alarm);
}

static void settle(struct gaps *gaps, struct model_loop *loop)
{
    struct gap gap = loop->found;

    loop->found = (struct gap){0};
    if (!gap.idle.to || gaps->last_loss >= gap.idle.from)
        return;
    if (is_silence(loop, span_length(gap.idle), gap.silent_limit)) {
        raise_gap(gaps, loop, TRIGGER_SILENT, &gap);
        return;
    }
    gap.idle = idle_of_thread(gaps, loop->pid, gap.thread, &gap);
    if (is_gap(loop, &gap, span_length(gap.idle)))
        raise_gap(gaps, loop, TRIGGER_GAP, &gap);
}

/* Tasks come in order of their ends, so one that began earlier can still fall into a gap. */
static void fill(struct gap *gap, struct span busy)
{
    if (busy.from >= gap->idle.to || busy.to <= gap->idle.from)
        return;
    if (elapsed(gap->idle.from, busy.from) > elapsed(busy.to, gap->idle.to)) {
        gap->idle.to = gap->starts.to = busy.from;
    } else {
        gap->idle.from = MIN(busy.to, gap->idle.to);
        gap->starts.from = MAX(gap->starts.from, busy.from);
    }
}

static void take_start(struct gaps *gaps, struct model_loop *loop, uint64_t start)
{
    struct gap gap = {{MIN(loop->busy_until, start), start},
                      {loop->last_start, start},
                      loop->thread,
                      silent_limit(loop),
                      .gap_limit = gap_limit(loop)};
    uint64_t interval = span_length(gap.starts);
    bool late = gap.gap_limit && interval > gap.gap_limit;

    if (loop->silent && gaps->last_loss < gap.idle.from) {
        say("%s (pid %u) runs again. It had no task for %s.", PRINTABLE(loop->model), loop->pid,
            format_time(span_length(gap.idle)).text);
    } else if (!loop->silent && (late || (gap.silent_limit && span_length(gap.idle) > gap.silent_limit))) {
        settle(gaps, loop);
        gap.others_went_on =
            loop->rules.gap.times &&
            span_length(idle_of_thread(gaps, loop->pid, WHOLE_PROCESS, &gap)) < span_length(gap.idle) / 2;
        loop->found = gap;
    }
    loop->silent = false;
    histogram_add(&loop->rhythm.baseline.intervals, interval);
    if (loop->tasks >= WARM_UP_TASKS)
        rhythm_add(&loop->rhythm, start, interval, late);
}

/* The time from a result to the release is the program's own, and can be a gap. */
static struct span busy_span(const struct task *task, bool live)
{
    if (task->result)
        return (struct span){task->begin, task->result};
    return (struct span){task->begin,
                         live && task_status_kind(task) != KIND_PARTIAL ? task->begin : task->end};
}

void gaps_take_task(struct gaps *gaps, const struct task *task, bool live)
{
    struct model_loop *loop = loop_of(gaps, task->pid, task_name(task));
    struct span busy = busy_span(task, live);

    fill(&loop->found, busy);
    if (busy.from > loop->last_start) {
        if (loop->tasks)
            take_start(gaps, loop, busy.from);
        else
            loop->first_start = busy.from;
        loop->tasks++;
        loop->last_start = busy.from;
        loop->thread = task->thread;
    }
    loop->busy_until = MAX(loop->busy_until, busy.to);
    note_on_thread(gaps, task->pid, task->thread, busy);
    note_on_thread(gaps, task->pid, WHOLE_PROCESS, busy);
}

static void check_silence(struct gaps *gaps, struct model_loop *loop, uint64_t grace_ns)
{
    struct gap gap = {{MAX(loop->busy_until, gaps->last_loss), gaps->now}, .thread = loop->thread};
    uint64_t pause = elapsed(gap.idle.from, gap.idle.to), limit = silent_limit(loop);

    if (!loop->silent && pause > limit + grace_ns && is_silence(loop, pause, limit)) {
        loop->silent = true;
        raise_gap(gaps, loop, TRIGGER_SILENT, &gap);
    }
}

static bool check_loop(void *context, uint64_t pid, uint64_t model, void *value)
{
    struct gaps *gaps = context;
    struct model_loop *loop = value;

    (void)pid, (void)model;
    /* Whether this is a stall depends on where its thread was. */
    if (loop->found.others_went_on && stall_watch_is_busy(gaps->watch, loop->found.idle.to))
        return false;
    settle(gaps, loop);
    check_silence(gaps, loop, SILENCE_GRACE_NS);
    return false;
}

void gaps_check(struct gaps *gaps, uint64_t now)
{
    gaps->now = now;
    table_sweep(&gaps->loops, check_loop, gaps);
}

struct ended_process {
    struct gaps *gaps;
    uint32_t pid; /* 0: all */
};

static bool settle_if_ended(void *context, uint64_t pid, uint64_t model, void *loop)
{
    const struct ended_process *ended = context;

    (void)model;
    if (!ended->pid || pid == ended->pid) {
        settle(ended->gaps, loop);
        check_silence(ended->gaps, loop, 0);
    }
    return false;
}

void gaps_end_process(struct gaps *gaps, uint32_t pid)
{
    table_sweep(&gaps->loops, settle_if_ended, &(struct ended_process){gaps, pid});
    table_remove_group(&gaps->loops, pid, free_loop);
    table_remove_group(&gaps->threads, pid, free);
}

void gaps_end_capture(struct gaps *gaps)
{
    table_sweep(&gaps->loops, settle_if_ended, &(struct ended_process){gaps, 0});
}

static bool renew_rules(void *settings, uint64_t pid, uint64_t model, void *loop)
{
    (void)pid;
    ((struct model_loop *)loop)->rules = settings_rules_for(settings, (const char *)model);
    return false;
}

void gaps_reload(struct gaps *gaps)
{
    table_sweep(&gaps->loops, renew_rules, (void *)gaps->settings);
}

void gaps_free(struct gaps *gaps)
{
    table_clear(&gaps->loops, free_loop);
    table_clear(&gaps->threads, free);
}
