#include "app/service/triggers.h"

#include <stdlib.h>

#include "analysis/stats/counters.h"
#include "analysis/stats/memory.h"
#include "app/service/gaps.h"
#include "app/service/late_frames.h"
#include "app/service/rhythm.h"
#include "lib/base/names.h"
#include "lib/base/table.h"

/* A task that ends this soon after passing its limit is reported as slow, with its latency and its parts. */
#define STUCK_GRACE_NS NS_PER_S
#define ALARMED_LIMIT 4096
#define MODEL_STATE_LIMIT 256
#define CALLER_LIMIT 2048
#define STALLS_REMEMBERED 16

/* These apply only to limits such as 3x. A limit such as 50ms applies as it is. */
#define WARM_UP_TASKS 3
#define LEAST_SLOW_EXCESS_NS (2 * NS_PER_MS)

struct model_state {
    const char *name;
    struct rules rules;
    struct baseline baseline;
};

/* A model in one process. */
struct model_caller {
    uint64_t tasks;
};

struct known_stall {
    uint32_t pid;
    struct span span;
};

struct triggers {
    struct sink live_sink;
    alarm_handler *raise;
    void *context;
    const struct settings *settings;
    struct table models, callers; /* callers: by pid and model */
    struct table alarmed;         /* tasks that raised an alarm before their end, by pid and id */
    struct gaps gaps;
    struct late_frames late_frames;
    struct known_stall stalls[STALLS_REMEMBERED];
    size_t stall_count;
    uint64_t last_loss;
    struct task unfinished; /* the oldest of the latest process to leave some; without its steps */
};

static bool is_known_stall(const struct triggers *triggers, const struct alarm *alarm)
{
    for (size_t i = 0; i < MIN(triggers->stall_count, STALLS_REMEMBERED); i++) {
        const struct known_stall *known = &triggers->stalls[i];

        if ((known->pid == alarm->pid || known->pid == alarm->stalled.pid) &&
            span_overlap(known->span, alarm->stall) > span_length(alarm->stall) / 2)
            return true;
    }
    return false;
}

/* One stall can be a slow task, a gap of each model and a late frame. It is one incident. */
static void raise_once(void *context, const struct alarm *raised)
{
    struct triggers *triggers = context;
    struct alarm alarm = *raised;

    alarm.is_repeat =
        (alarm.trigger == TRIGGER_GAP || alarm.trigger == TRIGGER_FRAME) && is_known_stall(triggers, &alarm);
    if (span_length(alarm.stall) >= LEAST_STALL_NS && !alarm.is_small && !alarm.is_repeat)
        triggers->stalls[triggers->stall_count++ % STALLS_REMEMBERED] =
            (struct known_stall){alarm.stalled.pid ? alarm.stalled.pid : alarm.pid, alarm.stall};
    triggers->raise(triggers->context, &alarm);
}

static void free_model(void *value)
{
    struct model_state *model = value;

    baseline_free(&model->baseline);
    free(model);
}

static void forget_baselines(struct triggers *triggers)
{
    table_clear(&triggers->models, free_model);
    table_clear(&triggers->callers, free);
}

/*
 * With too many models, all are learned again. That takes only a few tasks, and drops the models that are
 * long gone. So the result is valid only until the next call.
 */
static struct model_state *model_state_of(struct triggers *triggers, const char *name)
{
    struct model_state *model = table_get(&triggers->models, 0, (uintptr_t)name);

    if (model)
        return model;
    if (table_count(&triggers->models) >= MODEL_STATE_LIMIT)
        forget_baselines(triggers);
    table_put(&triggers->models, 0, (uintptr_t)name, model = allocate(sizeof(*model)));
    model->name = name;
    model->rules = settings_rules_for(triggers->settings, name);
    return model;
}

/* The result is valid until the next call of this or of model_state_of(). */
static struct model_caller *caller_of(struct triggers *triggers, uint32_t pid, const char *name)
{
    struct model_caller *caller = table_get(&triggers->callers, pid, (uintptr_t)name);

    if (caller)
        return caller;
    if (table_count(&triggers->callers) >= CALLER_LIMIT)
        table_clear(&triggers->callers, free);
    table_put(&triggers->callers, pid, (uintptr_t)name, caller = allocate(sizeof(*caller)));
    return caller;
}

static void learn(struct model_state *model, struct model_caller *caller, const struct task *task)
{
    if (task_has_latency(task))
        baseline_add(&model->baseline, MEASURE_LATENCY, task->result - task->start);
    for (enum part part = 0; task_has_parts(task) && part < PART_COUNT; part++)
        baseline_add(&model->baseline, part, task->part_ns[part]);
    caller->tasks++;
}

/* 0 while there are too few tasks. */
static uint64_t median_of(struct model_state *model, int measure)
{
    return window_median(baseline_get(&model->baseline, measure, BASELINE_FRESH));
}

/* 0 if there is no limit, or none yet. */
static uint64_t latency_limit(struct model_state *model, const struct model_caller *caller)
{
    const struct limit *limit = &model->rules.slow;

    if (!limit->times || caller->tasks < WARM_UP_TASKS)
        return limit->ns;
    return slow_limit(baseline_get(&model->baseline, MEASURE_LATENCY, BASELINE_FRESH),
                      (struct slow_rule){.times = limit->times, .margin_ns = LEAST_SLOW_EXCESS_NS});
}

/* Whether an FC runs or waits behind another is known only once it ends. */
static const char *part_in_progress(const struct task *task)
{
    for (const struct step *step = task->steps; step < task->steps + task->step_count; step++) {
        if (!step->end)
            return part_names[step->kind == STEP_FC ? PART_BPU : PART_CPU];
    }
    return part_names[task->step_count && !task->asked ? PART_PICKUP : PART_SCHEDULE];
}

static bool is_slow(struct alarm *alarm, struct model_state *model, const struct task *task)
{
    alarm->trigger = TRIGGER_SLOW;
    alarm->value_ns = task->result - task->start;
    alarm->due = task->result;
    if (!alarm->limit_ns || alarm->value_ns <= alarm->limit_ns)
        return false;
    if (task_has_parts(task))
        alarm->cause =
            part_names[baseline_grown_part(&model->baseline, task->part_ns, ALL_PARTS, BASELINE_FRESH)];
    return true;
}

static bool is_stuck(struct alarm *alarm, const struct model_state *model, const struct task *task)
{
    uint64_t stuck_ns = model->rules.stuck_ns;

    if (!alarm->limit_ns || (stuck_ns && stuck_ns < alarm->limit_ns))
        alarm->limit_ns = stuck_ns;
    alarm->trigger = TRIGGER_STUCK;
    alarm->value_ns = elapsed(task->start, task->end);
    alarm->due = task->start + alarm->limit_ns;
    alarm->cause = part_in_progress(task);
    return alarm->limit_ns && alarm->value_ns > alarm->limit_ns;
}

static bool has_failed(struct alarm *alarm, const struct model_state *model, const struct task *task)
{
    alarm->trigger = task_status_kind(task) == KIND_TIMEOUT ? TRIGGER_TIMEOUT : TRIGGER_ERROR;
    alarm->due = task->end;
    alarm->value_ns = elapsed(alarm->began, task->release ? task->release : task->end);
    alarm->cause = "error";
    alarm->status = task->status;
    return model->rules.errors;
}

static bool is_incident(struct triggers *triggers, struct alarm *alarm, struct model_state *model,
                        const struct task *task, bool live)
{
    enum status_kind kind = task_status_kind(task);

    if (kind == KIND_OK || kind == KIND_CANCELLED)
        return kind == KIND_OK && task_has_latency(task) && is_slow(alarm, model, task);
    /* After a wait that timed out, the next may yet succeed. */
    bool may_succeed = live && !task->release && kind == KIND_TIMEOUT;
    if (kind != KIND_PARTIAL && !may_succeed)
        return has_failed(alarm, model, task);
    /* Its end may be among the events that were lost. */
    if (!task->start || task->start <= triggers->last_loss)
        return false;
    return is_stuck(alarm, model, task) && (!live || alarm->value_ns > alarm->limit_ns + STUCK_GRACE_NS);
}

static bool check_task(struct triggers *triggers, struct model_state *model,
                       const struct model_caller *caller, const struct task *task, bool live)
{
    struct alarm alarm = {
        .model = model->name,
        .pid = task->pid,
        .task_id = task->id,
        .began = task_start_or_begin(task),
        .focus = live ? task->begin : task->end,
        .limit_ns = latency_limit(model, caller),
    };

    if (!is_incident(triggers, &alarm, model, task, live))
        return false;
    if (alarm.trigger != TRIGGER_ERROR) {
        alarm.usual_ns = median_of(model, MEASURE_LATENCY);
        alarm.stall = (struct span){alarm.began, alarm.began + alarm.value_ns};
    }
    /* In the other parts, the caller only waits for the runtime. */
    if (alarm.cause == part_names[PART_PICKUP])
        alarm.stalled = (struct track){task->pid, task->result_thread ? task->result_thread : task->thread};
    if (alarm.trigger == TRIGGER_SLOW && model->rules.slow.times) {
        alarm.is_small = alarm.value_ns < alarm.usual_ns + triggers->settings->least_delay_ns;
        alarm.is_large = alarm.value_ns >= alarm.usual_ns + LONG_STALL_NS;
    }
    raise_once(triggers, &alarm);
    return true;
}

static void take_task(struct triggers *triggers, const struct task *task)
{
    struct model_state *model = model_state_of(triggers, task_name(task));
    struct model_caller *caller = caller_of(triggers, task->pid, model->name);
    const struct task *unfinished = &triggers->unfinished;

    if (!table_remove(&triggers->alarmed, task->pid, task->id))
        check_task(triggers, model, caller, task, false);
    learn(model, caller, task);
    gaps_take_task(&triggers->gaps, task, false);
    if (task_status_kind(task) == KIND_PARTIAL &&
        (unfinished->pid != task->pid || unfinished->end != task->end || unfinished->begin > task->begin))
        triggers->unfinished = *task;
}

static void take_live_task(struct sink *sink, const struct item *item)
{
    struct triggers *triggers = CONTAINER_OF(sink, struct triggers, live_sink);
    const struct task *task = item->task;

    if (item->kind != ITEM_TASK || task_is_cut(task))
        return;

    struct model_state *model = model_state_of(triggers, task_name(task));
    struct model_caller *caller = caller_of(triggers, task->pid, model->name);
    gaps_take_task(&triggers->gaps, task, true);
    if (!table_get(&triggers->alarmed, task->pid, task->id) &&
        table_count(&triggers->alarmed) < ALARMED_LIMIT && check_task(triggers, model, caller, task, true))
        table_put(&triggers->alarmed, task->pid, task->id, triggers);
}

static void take_exit(struct triggers *triggers, const struct process_exit *exit)
{
    const struct task *task = triggers->unfinished.pid == exit->pid ? &triggers->unfinished : NULL;
    struct alarm alarm = {
        .trigger = TRIGGER_DEATH,
        .model = task ? task_name(task) : UNKNOWN_MODEL,
        .pid = exit->pid,
        .task_id = task ? task->id : NO_TASK,
        .began = exit->time,
        .due = exit->time,
        .focus = exit->time,
        .tasks_in_flight = exit->tasks_in_flight,
    };

    if (exit->tasks_in_flight && model_state_of(triggers, alarm.model)->rules.deaths)
        triggers->raise(triggers->context, &alarm);
    table_remove_group(&triggers->callers, exit->pid, free);
    table_remove_group(&triggers->alarmed, exit->pid, NULL);
    gaps_end_process(&triggers->gaps, exit->pid);
    late_frames_end_process(&triggers->late_frames, exit->pid);
}

static void check_allocation(struct triggers *triggers, const struct item *item)
{
    struct stage stage;

    if (!triggers->settings->rules.errors || !memory_read_failure(&stage, item))
        return;
    triggers->raise(triggers->context,
                    &(struct alarm){.trigger = TRIGGER_MEMORY,
                                    .model = name_from(stage.name),
                                    .pid = stage.track.pid,
                                    .task_id = NO_TASK,
                                    .began = stage.begin,
                                    .due = stage.end,
                                    .focus = stage.end,
                                    .cause = "error",
                                    .status = name_from(stage.error),
                                    .bytes = stage.bytes,
                                    .caller = stage.caller ? name_from(stage.caller) : NULL});
}

bool triggers_take_frame(struct triggers *triggers, const struct frame *frame)
{
    return late_frames_take(&triggers->late_frames, frame);
}

void triggers_take(struct triggers *triggers, const struct item *item)
{
    if (item->kind == ITEM_TASK && !task_is_cut(item->task))
        take_task(triggers, item->task);
    else if (item->kind == ITEM_EXIT)
        take_exit(triggers, item->exit);
    else if (is_annotation(item->kind))
        check_allocation(triggers, item);
    else if (item->kind == ITEM_LOSS)
        triggers->last_loss = triggers->gaps.last_loss = triggers->late_frames.last_loss = item->loss->time;
    else if (item->kind == ITEM_END)
        gaps_end_capture(&triggers->gaps);
}

void triggers_check(struct triggers *triggers, uint64_t now, const struct live_tasks *live)
{
    live->show(live->context, &triggers->live_sink);
    gaps_check(&triggers->gaps, now);
}

static bool renew_rules(void *settings, uint64_t group, uint64_t name, void *value)
{
    struct model_state *model = value;

    (void)group, (void)name;
    model->rules = settings_rules_for(settings, model->name);
    return false;
}

void triggers_reload(struct triggers *triggers)
{
    table_sweep(&triggers->models, renew_rules, (void *)triggers->settings);
    gaps_reload(&triggers->gaps);
    late_frames_reload(&triggers->late_frames);
}

struct triggers *triggers_new(const struct settings *settings, const struct stall_watch *watch,
                              alarm_handler *raise, void *context)
{
    struct triggers *triggers = allocate(sizeof(*triggers));

    *triggers = (struct triggers){
        .live_sink.take = take_live_task, .raise = raise, .context = context, .settings = settings};
    triggers->gaps =
        (struct gaps){.settings = settings, .watch = watch, .raise = raise_once, .context = triggers};
    triggers->late_frames =
        (struct late_frames){.settings = settings, .raise = raise_once, .context = triggers};
    return triggers;
}

void triggers_free(struct triggers *triggers)
{
    forget_baselines(triggers);
    table_clear(&triggers->alarmed, NULL);
    gaps_free(&triggers->gaps);
    late_frames_free(&triggers->late_frames);
    free(triggers);
}
