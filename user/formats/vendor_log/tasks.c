#include "formats/vendor_log/tasks.h"

#include <stdlib.h>

#include "model/parts.h"

#define STEP_LIMIT 1024
#define LIVE_TASK_LIMIT 4096
#define THREAD_LIMIT 4096
/* UCP wakes the waiter before it logs that the task is done. */
#define DONE_LOGGED_WITHIN_NS NS_PER_MS

struct logged_task {
    struct task task;
    ARRAY(struct step) steps;
    ARRAY(uint64_t) handles; /* one for each step */
    bool is_ucp, is_submitted, is_load, is_counted;
    uint64_t ready, done, estimate_ns;
    uint64_t call_begin[LOG_RELEASE + 1];
    uint64_t last_wait_end;
};

static void count_queued(struct log_tasks *log, int core, int change)
{
    log->queued[core] += change;
    if (!log->has_runs)
        sink_send(log->sink, ITEM_COUNTER,
                  .counter =
                      &(struct counter){COUNTER_CORE_QUEUE, core, NULL, log->now, 1000 * log->queued[core]});
}

static struct step *begin_step(struct log_tasks *log, struct logged_task *live, const struct log_event *event,
                               uint64_t begin)
{
    bool is_fc = event->kind != LOG_OPERATOR;

    if (live->steps.count >= STEP_LIMIT)
        return NULL;

    struct step *step = array_append(&live->steps);
    *array_append(&live->handles) = 0;
    *step = (struct step){
        .kind = is_fc ? STEP_FC : STEP_OPERATOR,
        .pid = event->pid,
        .thread = event->thread,
        .core = is_fc ? MAX(event->core, 0) : NO_CORE,
        .name = is_fc         ? NULL
                : event->name ? event->name
                              : "operator",
        .ready = is_fc ? live->ready : 0,
        .begin = begin,
        .start = begin,
    };
    if (is_fc)
        count_queued(log, step->core, 1);
    return step;
}

/* The one with the event's handle, or else the oldest. */
static struct step *open_fc(const struct logged_task *live, uint64_t handle)
{
    struct step *oldest = NULL;

    array_for_each(step, &live->steps) {
        if (step->kind != STEP_FC || step->end)
            continue;
        if (live->handles.items[step - live->steps.items] == handle)
            return step;
        oldest = oldest ? oldest : step;
    }
    return oldest;
}

static bool has_fc(const struct logged_task *live)
{
    array_for_each(step, &live->steps) {
        if (step->kind == STEP_FC)
            return true;
    }
    return false;
}

static void end_fc(struct log_tasks *log, struct logged_task *live, const struct log_event *event)
{
    struct step *fc = open_fc(live, event->handle);

    if (!fc && event->handed_over && event->handed_over <= event->time && !has_fc(live))
        fc = begin_step(log, live, event, event->handed_over);
    if (!fc)
        return;
    count_queued(log, fc->core, -1);
    if (event->core != NO_CORE)
        fc->core = event->core;
    fc->noticed = fc->end = MAX(event->time, fc->begin);
    core_serve(&log->cores[fc->core], fc);
}

/* UCP's OpInfer ends with the work of a CPU operator, but with the hand-over of an FC. */
static void end_slice(struct log_tasks *log, struct logged_task *live, const struct log_event *event)
{
    for (size_t i = live->steps.count; i-- > 0;) {
        struct step *step = &live->steps.items[i];

        if (step->end || step->thread != event->thread || (event->name && step->name != event->name))
            continue;
        if (step->kind == STEP_OPERATOR) {
            step->end = MAX(event->time, step->begin);
        } else if (event->is_ucp) {
            step->start = step->begin = event->time;
            live->handles.items[i] = event->handle;
        } else {
            end_fc(log, live, event);
        }
        return;
    }
}

static void take_step(struct log_tasks *log, struct logged_task *live, const struct log_event *event)
{
    if (event->kind == LOG_FC_DONE || event->kind == LOG_WHOLE_FC)
        end_fc(log, live, event);
    else if (event->phase == 'B')
        begin_step(log, live, event, event->time);
    else if (event->phase == 'E')
        end_slice(log, live, event);
}

/* Points the task at its steps, without those that turned out to be none. */
static void close_steps(struct log_tasks *log, struct logged_task *live)
{
    struct step *steps = live->steps.items, *fc = NULL;
    size_t count = 0, fc_count = 0;

    array_for_each(step, &live->steps) {
        /* DNN 1.x draws a slice around the whole task, which its release ends. */
        if (step->kind == STEP_OPERATOR && !live->is_ucp && (!step->end || step->begin <= live->task.start))
            continue;
        if (step->kind == STEP_FC && !step->end)
            log->queued[step->core]--;
        if (step->kind == STEP_FC && fc_count++ == 0)
            fc = &steps[count];
        steps[count++] = *step;
    }
    /* The logs give an estimate only for the whole model. */
    if (fc_count == 1)
        fc->estimate_ns = live->estimate_ns;
    task_set_steps(&live->task, steps, count);
}

static void count_in_flight(struct log_tasks *log, struct logged_task *live, bool in_flight)
{
    uint32_t pid = live->task.pid;

    if (live->is_counted == in_flight || log->has_runs)
        return;
    live->is_counted = in_flight;

    intptr_t count = (intptr_t)table_remove(&log->in_flight, 0, pid) + (in_flight ? 1 : -1);
    if (count)
        table_put(&log->in_flight, 0, pid, (void *)count);
    sink_send(log->sink, ITEM_COUNTER,
              .counter = &(struct counter){COUNTER_IN_FLIGHT, pid, NULL, log->now, 1000 * count});
}

static void set_result(struct log_tasks *log, struct logged_task *live, uint64_t time, uint32_t thread)
{
    if (live->task.result)
        return;
    live->task.result = time;
    if (table_count(&log->last_results) >= THREAD_LIMIT)
        table_clear(&log->last_results, NULL);
    if (thread)
        table_put(&log->last_results, live->task.pid, thread, (void *)(uintptr_t)time);
}

static uint64_t work_end_of(const struct task *task)
{
    uint64_t end = 0;

    for (size_t i = 0; i < task->step_count; i++)
        end = MAX(end, task->steps[i].end ? task->steps[i].end : UINT64_MAX);
    return end;
}

/* For a task whose result no wait was seen to return: DNN 1.x logs no such return, nor UCP a callback. */
static void infer_result(const struct log_tasks *log, struct logged_task *live)
{
    struct task *task = &live->task;
    uint64_t waited = live->last_wait_end;

    if (live->done && waited >= work_end_of(task) && elapsed(waited, live->done) < DONE_LOGGED_WITHIN_NS)
        task->result = waited;
    else if (live->done && !live->is_ucp)
        task->result = MAX(live->done, task->asked);
    else if (live->done && !task->asked && (!task->release || task->release >= live->done))
        task->result = live->done;
    else if (log->has_runs && task->asked && !task->step_count)
        task->result = task->release;
}

static const char *status_of(const struct logged_task *live)
{
    const struct task *task = &live->task;

    if (task_has_latency(task))
        return STATUS_OK;
    if (!task->start || !(task->release || live->last_wait_end))
        return STATUS_PARTIAL;
    return task->asked ? STATUS_TIMEOUT : STATUS_CANCELLED;
}

static void send_runs(struct log_tasks *log, const struct task *task)
{
    for (const struct step *fc = task->steps; fc < task->steps + task->step_count; fc++) {
        if (fc->kind == STEP_FC && fc->end)
            sink_send(log->sink, ITEM_RUN,
                      .run = &(struct run){fc->core, task->pid, task->id, task_name(task), fc->start, fc->end,
                                           fc->start - fc->begin});
    }
}

static void send_task(struct log_tasks *log, struct logged_task *live)
{
    struct task *task = &live->task;

    close_steps(log, live);
    if (!task->result)
        infer_result(log, live);
    task->status = status_of(live);
    /* DNN 1.x tells of a result only at the release, so a task that is never released must not look stuck. */
    if (!task->end && !live->is_ucp && task->step_count && work_end_of(task) != UINT64_MAX)
        task->end = work_end_of(task);
    task->end = MAX(task->end ? task->end : log->now, MAX(task->begin, task->result));
    task->pairing = task->step_count ? PAIRING_EXACT : PAIRING_NONE;
    /* A log knows nothing of other processes. */
    task->split_partial = true;
    task_split_latency(task, log->cores);
    log->task_count++;
    sink_send(log->sink, ITEM_TASK, .task = task);
    if (!log->has_runs && task->step_count)
        send_runs(log, task);
}

static bool close_task(void *context, uint64_t pid, uint64_t id, void *value)
{
    struct logged_task *live = value;

    (void)pid, (void)id;
    count_in_flight(context, live, false);
    if (!live->is_load && (live->task.start || live->task.asked || live->steps.count))
        send_task(context, live);
    free(live->steps.items);
    free(live->handles.items);
    free(live);
    return true;
}

static bool close_if_crowded(void *context, uint64_t pid, uint64_t id, void *value)
{
    const struct log_tasks *log = context;

    return table_count(&log->tasks) > LIVE_TASK_LIMIT / 2 && close_task(context, pid, id, value);
}

static void start_task(struct log_tasks *log, struct logged_task *live, uint64_t time, uint32_t thread)
{
    struct task *task = &live->task;
    uint64_t last_result = (uintptr_t)table_remove(&log->last_results, task->pid, thread);

    task->start = time;
    task->begin = MIN(task->begin, time);
    task->thread = thread;
    task->has_between = last_result && last_result <= time;
    task->between_ns = task->has_between ? time - last_result : 0;
    count_in_flight(log, live, true);
}

/* What any event may tell of its task. */
static void learn(struct log_tasks *log, struct logged_task *live, const struct log_event *event)
{
    struct task *task = &live->task;

    if (event->model && (!task->model || event->kind == LOG_SUBMIT))
        task->model = event->model;
    if (event->has_request) {
        task->has_request = true;
        task->priority = event->priority;
        task->custom_id = event->custom_id;
        task->core_id = event->core_id;
    }
    live->estimate_ns = event->estimate_ns ? event->estimate_ns : live->estimate_ns;
    live->done = event->done ? event->done : live->done;
    if (!task->start && event->submitted && event->submitted <= event->time + NS_PER_MS)
        start_task(log, live, event->submitted, 0);
}

static void begin_call(struct log_tasks *log, struct logged_task *live, const struct log_event *event)
{
    struct task *task = &live->task;

    live->call_begin[event->kind] = event->time;
    live->is_load |= event->kind == LOG_LOAD;
    live->is_submitted |= event->kind == LOG_SUBMIT;
    if (event->kind == LOG_BUILD)
        task->thread = event->thread;
    else if (event->kind == LOG_SUBMIT && !task->start)
        start_task(log, live, event->time, event->thread);
    else if (event->kind == LOG_WAIT && !task->asked)
        task->asked = event->time;
    else if (event->kind == LOG_RELEASE)
        task->release = event->time;
}

static void show_call(struct log_tasks *log, struct logged_task *live, const struct log_event *event)
{
    static const enum call_kind kinds[] = {[LOG_LOAD] = CALL_MODEL_LOAD,
                                           [LOG_BUILD] = CALL_SUBMIT,
                                           [LOG_SUBMIT] = CALL_SUBMIT,
                                           [LOG_WAIT] = CALL_WAIT,
                                           [LOG_RELEASE] = CALL_RELEASE};
    struct call call = {.kind = kinds[event->kind],
                        .pid = event->pid,
                        .thread = event->thread,
                        .begin = live->call_begin[event->kind],
                        .end = event->time,
                        .task_id = live->is_load ? NO_TASK : event->id};

    if (!call.begin || !call.thread)
        return;
    sink_send(log->sink, ITEM_CALL, .call = &call);
    live->task.submit_shown |= call.kind == CALL_SUBMIT && call.end > call.begin;
    if (live->task.result == call.end && call.end > call.begin && call.kind != CALL_RELEASE)
        live->task.result_thread = call.thread;
}

static void end_call(struct log_tasks *log, struct logged_task *live, const struct log_event *event)
{
    struct task *task = &live->task;
    bool is_synchronous = event->kind == LOG_BUILD && task->start && !live->is_submitted;

    if (event->kind == LOG_WAIT)
        live->last_wait_end = event->time;
    if (is_synchronous || (event->kind == LOG_WAIT && live->done))
        set_result(log, live, event->time, event->thread);
    if (is_synchronous || event->kind == LOG_RELEASE || event->kind == LOG_LOAD) {
        task->release = task->release ? task->release : event->time;
        task->end = event->time;
    }
    if (is_synchronous || event->kind != LOG_BUILD)
        show_call(log, live, event);
}

static void take_progress(struct log_tasks *log, struct logged_task *live, const struct log_event *event)
{
    /* hbDNNInferV2 with no task handle submits by itself. */
    if (!live->task.start && live->call_begin[LOG_BUILD])
        start_task(log, live, live->call_begin[LOG_BUILD], live->task.thread);
    if (event->kind == LOG_READY)
        live->ready = event->time;
    else if (event->kind == LOG_DONE)
        live->done = event->time;
    else
        take_step(log, live, event);
}

static struct logged_task *task_for(struct log_tasks *log, const struct log_event *event)
{
    struct logged_task *live = table_get(&log->tasks, event->pid, event->id);

    if (live && event->kind == LOG_SUBMIT && event->phase == 'B' && live->is_submitted && !live->done &&
        (live->is_ucp || event->submitted != live->task.start) && (!live->steps.count || open_fc(live, 0)))
        log->clashes++;
    /* The number is in use again, as after a restart with the same pid. */
    if (live && event->kind == LOG_SUBMIT && event->phase == 'B' && live->is_submitted &&
        (live->is_ucp || event->submitted != live->task.start) && live->steps.count) {
        close_task(log, 0, 0, table_remove(&log->tasks, event->pid, event->id));
        live = NULL;
    }
    /* What only ends something, or trails a release, would make a task that was already sent. */
    if (live || event->is_vague ||
        (event->phase == 'E' && event->kind != LOG_RELEASE && event->kind != LOG_WHOLE_FC))
        return live;
    if (table_count(&log->tasks) >= LIVE_TASK_LIMIT)
        table_sweep(&log->tasks, close_if_crowded, log);
    table_put(&log->tasks, event->pid, event->id, live = allocate(sizeof(*live)));
    live->task = (struct task){.pid = event->pid, .id = event->id, .begin = event->time};
    live->is_ucp = event->is_ucp;
    return live;
}

/* A line is there twice if two loggers wrote it, or if joined parts overlap. */
static bool is_copy(struct log_tasks *log, const struct log_event *event)
{
    if (event->time != log->alike[0].time || log_event_rank(event) != log_event_rank(&log->alike[0]))
        log->alike_count = 0;
    for (const struct log_event *other = log->alike; other < log->alike + log->alike_count; other++) {
        if (other->pid == event->pid && other->id == event->id && other->thread == event->thread &&
            other->phase == event->phase && other->core == event->core && other->handle == event->handle &&
            other->name == event->name && other->model == event->model)
            return true;
    }
    if (log->alike_count < COUNT_OF(log->alike))
        log->alike[log->alike_count++] = *event;
    return false;
}

void log_tasks_add(struct log_tasks *log, const struct log_event *event)
{
    if (!log->has_runs && is_copy(log, event))
        return;
    log->now = MAX(log->now, event->time);

    struct logged_task *live = task_for(log, event);
    if (!live)
        return;
    learn(log, live, event);
    if (event->kind >= LOG_READY && event->kind <= LOG_DONE)
        take_progress(log, live, event);
    else if (event->phase == 'E')
        end_call(log, live, event);
    else
        begin_call(log, live, event);
    /* A cancelled task's FC runs on after the release. */
    if (live->task.end && !open_fc(live, 0))
        close_task(log, 0, 0, table_remove(&log->tasks, event->pid, event->id));
}

void log_tasks_finish(struct log_tasks *log)
{
    table_sweep(&log->tasks, close_task, log);
    table_clear(&log->last_results, NULL);
}
