#include "app/service/triggers.h"

#include <stdlib.h>
#include <string.h>

#include "app/service/habits.h"

/* A task that ends this soon after passing its limit is told as slow, with its latency and its parts. */
#define STUCK_GRACE_NS NS_PER_S
#define TOLD_LIMIT 4096

struct triggers {
    struct sink live_sink;
    alarm_handler *raise;
    void *context;
    struct habits habits;
    struct table told; /* tasks that raised an alarm before their end, by pid and id */
    uint64_t now, last_loss;
    struct task unfinished; /* the oldest of the latest process to leave some; without its steps */
};

static bool has_status(const struct task *task, const char *status)
{
    return strcmp(task->status, status) == 0;
}

static const char *part_that_grew(struct habit *habit, const struct task *task)
{
    int64_t most = INT64_MIN;
    const char *name = NULL;

    for (enum part part = 0; task_has_parts(task) && part < PART_COUNT; part++) {
        /* Where nothing grew, the largest part is the cause. */
        int64_t growth = task->part_ns[part] - habit_usual(habit, part) * 9 / 10;

        if (growth > most) {
            most = growth;
            name = part_names[part];
        }
    }
    return name;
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

static bool is_slow(struct alarm *alarm, struct habit *habit, const struct task *task)
{
    alarm->trigger = TRIGGER_SLOW;
    alarm->value_ns = task->result - task->start;
    alarm->due = task->result;
    if (!alarm->limit_ns || alarm->value_ns <= alarm->limit_ns)
        return false;
    alarm->cause = part_that_grew(habit, task);
    return true;
}

static bool is_stuck(struct alarm *alarm, const struct habit *habit, const struct task *task)
{
    uint64_t stuck_ns = habit->rules.stuck_ns;

    if (!alarm->limit_ns || (stuck_ns && stuck_ns < alarm->limit_ns))
        alarm->limit_ns = stuck_ns;
    alarm->trigger = TRIGGER_STUCK;
    alarm->value_ns = elapsed(task->start, task->end);
    alarm->due = task->start + alarm->limit_ns;
    alarm->cause = part_in_progress(task);
    return alarm->limit_ns && alarm->value_ns > alarm->limit_ns;
}

static bool has_failed(struct alarm *alarm, const struct habit *habit, const struct task *task)
{
    alarm->trigger = has_status(task, STATUS_TIMEOUT) ? TRIGGER_TIMEOUT : TRIGGER_ERROR;
    alarm->due = task->end;
    alarm->value_ns = elapsed(alarm->began, task->release ? task->release : task->end);
    alarm->cause = "error";
    alarm->status = task->status;
    return habit->rules.errors;
}

static bool is_incident(struct triggers *triggers, struct alarm *alarm, struct habit *habit,
                        const struct task *task, bool live)
{
    if (task_has_latency(task) && has_status(task, STATUS_OK))
        return is_slow(alarm, habit, task);
    if (has_status(task, STATUS_OK) || has_status(task, STATUS_CANCELLED))
        return false;
    /* After a wait that timed out, the next may yet succeed. */
    bool may_succeed = live && !task->release && has_status(task, STATUS_TIMEOUT);
    if (!has_status(task, STATUS_PARTIAL) && !may_succeed)
        return has_failed(alarm, habit, task);
    /* Its end may be among the events that were lost. */
    if (!task->start || task->start <= triggers->last_loss)
        return false;
    return is_stuck(alarm, habit, task) && (!live || alarm->value_ns > alarm->limit_ns + STUCK_GRACE_NS);
}

static bool check_task(struct triggers *triggers, struct habit *habit, const struct caller *caller,
                       const struct task *task, bool live)
{
    struct alarm alarm = {
        .model = habit->model,
        .pid = task->pid,
        .task_id = task->id,
        .began = task->start ? task->start : task->begin,
        .focus = live ? task->begin : task->end,
        .limit_ns = habit_slow_limit(habit, caller),
    };

    if (!is_incident(triggers, &alarm, habit, task, live))
        return false;
    if (alarm.trigger != TRIGGER_ERROR)
        alarm.usual_ns = habit_usual(habit, MEASURE_LATENCY);
    triggers->raise(triggers->context, &alarm);
    return true;
}

static void take_task(struct triggers *triggers, const struct task *task)
{
    struct habit *habit = habits_model(&triggers->habits, task_name(task));
    struct caller *caller = habits_caller(&triggers->habits, task->pid, habit->model);
    const struct task *unfinished = &triggers->unfinished;

    if (!table_remove(&triggers->told, task->pid, task->id))
        check_task(triggers, habit, caller, task, false);
    habit_learn(habit, caller, task);
    if (has_status(task, STATUS_PARTIAL) &&
        (unfinished->pid != task->pid || unfinished->end != task->end || unfinished->begin > task->begin))
        triggers->unfinished = *task;
}

static void take_live_task(struct sink *sink, const struct item *item)
{
    struct triggers *triggers = CONTAINER_OF(sink, struct triggers, live_sink);
    const struct task *task = item->task;

    if (item->kind != ITEM_TASK || task_is_cut(task))
        return;

    struct habit *habit = habits_model(&triggers->habits, task_name(task));
    struct caller *caller = habits_caller(&triggers->habits, task->pid, habit->model);
    if (has_status(task, STATUS_PARTIAL))
        caller->last_seen = triggers->now;
    if (!table_get(&triggers->told, task->pid, task->id) && table_count(&triggers->told) < TOLD_LIMIT &&
        check_task(triggers, habit, caller, task, true))
        table_put(&triggers->told, task->pid, task->id, triggers);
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

    if (exit->tasks_in_flight && habits_model(&triggers->habits, alarm.model)->rules.deaths)
        triggers->raise(triggers->context, &alarm);
    table_remove_group(&triggers->habits.callers, exit->pid, free);
    table_remove_group(&triggers->told, exit->pid, NULL);
}

void triggers_take(struct triggers *triggers, const struct item *item)
{
    if (item->kind == ITEM_TASK && !task_is_cut(item->task))
        take_task(triggers, item->task);
    else if (item->kind == ITEM_EXIT)
        take_exit(triggers, item->exit);
    else if (item->kind == ITEM_LOSS)
        triggers->last_loss = item->loss->time;
}

static bool check_silence(void *context, uint64_t pid, uint64_t model, void *value)
{
    struct triggers *triggers = context;
    struct caller *caller = value;
    struct habit *habit = habits_model(&triggers->habits, (const char *)model);
    uint64_t limit = habit_silent_limit(habit, caller);
    uint64_t pause = elapsed(MAX(caller->last_seen, triggers->last_loss), triggers->now);

    if (caller->silent || !caller->tasks || !limit || pause <= limit ||
        (habit->rules.silent.times && baseline_is_regular_pause(&habit->baseline, pause)))
        return false;
    caller->silent = true;
    triggers->raise(triggers->context, &(struct alarm){.trigger = TRIGGER_SILENT,
                                                       .model = habit->model,
                                                       .pid = pid,
                                                       .task_id = NO_TASK,
                                                       .began = caller->last_seen,
                                                       .due = triggers->now,
                                                       .focus = caller->last_seen,
                                                       .value_ns = pause,
                                                       .usual_ns = habit_usual(habit, MEASURE_INTERVAL),
                                                       .cause = "gap"});
    return false;
}

void triggers_check(struct triggers *triggers, uint64_t now, const struct live_tasks *live)
{
    triggers->now = now;
    live->show(live->context, &triggers->live_sink);
    table_sweep(&triggers->habits.callers, check_silence, triggers);
}

void triggers_reload(struct triggers *triggers)
{
    habits_reload(&triggers->habits);
}

struct triggers *triggers_new(const struct settings *settings, alarm_handler *raise, void *context)
{
    struct triggers *triggers = allocate(sizeof(*triggers));

    *triggers = (struct triggers){
        .live_sink.take = take_live_task, .raise = raise, .context = context, .habits.settings = settings};
    return triggers;
}

void triggers_free(struct triggers *triggers)
{
    habits_free(&triggers->habits);
    table_clear(&triggers->told, NULL);
    free(triggers);
}
