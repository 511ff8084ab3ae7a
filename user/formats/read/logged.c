#include "formats/read/logged.h"

#include <stdlib.h>

#include "model/parts.h"

#define LIVE_TASK_LIMIT 4096
#define THREAD_LIMIT 4096
/* UCP wakes the waiter before it logs that the task is done. */
#define DONE_LOGGED_WITHIN_NS NS_PER_MS

static void count_in_flight(struct logged *logged, struct logged_task *live, bool in_flight)
{
    uint32_t pid = live->task.pid;

    if (live->is_counted == in_flight || logged->has_runs)
        return;
    live->is_counted = in_flight;

    intptr_t count = (intptr_t)table_remove(&logged->in_flight, 0, pid) + (in_flight ? 1 : -1);
    if (count)
        table_put(&logged->in_flight, 0, pid, (void *)count);
    sink_send(logged->sink, ITEM_COUNTER,
              .counter = &(struct counter){COUNTER_IN_FLIGHT, pid, NULL, logged->now, 1000 * count});
}

static void set_result(struct logged *logged, struct logged_task *live, uint64_t time, uint32_t thread)
{
    if (live->task.result)
        return;
    live->task.result = time;
    if (table_count(&logged->last_results) >= THREAD_LIMIT)
        table_clear(&logged->last_results, NULL);
    if (thread)
        table_put(&logged->last_results, live->task.pid, thread, (void *)(uintptr_t)time);
}

static uint64_t work_end_of(const struct task *task)
{
    uint64_t end = 0;

    for (size_t i = 0; i < task->step_count; i++)
        end = MAX(end, task->steps[i].end ? task->steps[i].end : UINT64_MAX);
    return end;
}

/* For a task whose result no wait was seen to return: DNN 1.x logs no such return, nor UCP a callback. */
static void infer_result(const struct logged *logged, struct logged_task *live)
{
    struct task *task = &live->task;
    uint64_t waited = live->last_wait_end;

    if (live->done && waited >= work_end_of(task) && elapsed(waited, live->done) < DONE_LOGGED_WITHIN_NS)
        task->result = waited;
    else if (live->done && !live->is_ucp)
        task->result = MAX(live->done, task->asked);
    else if (live->done && !task->asked && (!task->release || task->release >= live->done))
        task->result = live->done;
    else if (logged->has_runs && task->asked && !task->step_count)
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

static void send_runs(struct logged *logged, const struct task *task)
{
    for (const struct step *fc = task->steps; fc < task->steps + task->step_count; fc++) {
        if (fc->kind == STEP_FC && fc->end)
            sink_send(logged->sink, ITEM_RUN,
                      .run = &(struct run){fc->core, task->pid, task->id, task_name(task), fc->start, fc->end,
                                           fc->start - fc->begin});
    }
}

static void send_task(struct logged *logged, struct logged_task *live)
{
    struct task *task = &live->task;

    logged_close_steps(logged, live);
    if (!task->result)
        infer_result(logged, live);
    task->status = status_of(live);
    /* DNN 1.x tells of a result only at the release, so a task that is never released must not look stuck. */
    if (!task->end && !live->is_ucp && task->step_count && work_end_of(task) != UINT64_MAX)
        task->end = work_end_of(task);
    task->end = MAX(task->end ? task->end : logged->now, MAX(task->begin, task->result));
    task->pairing = task->step_count ? PAIRING_EXACT : PAIRING_NONE;
    /* A log knows nothing of other processes. */
    task->split_partial = true;
    task_split_latency(task, logged->cores);
    logged->task_count++;
    sink_send(logged->sink, ITEM_TASK, .task = task);
    if (!logged->has_runs && task->step_count)
        send_runs(logged, task);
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
    const struct logged *logged = context;

    return table_count(&logged->tasks) > LIVE_TASK_LIMIT / 2 && close_task(context, pid, id, value);
}

static void start_task(struct logged *logged, struct logged_task *live, uint64_t time, uint32_t thread)
{
    struct task *task = &live->task;
    uint64_t last_result = (uintptr_t)table_remove(&logged->last_results, task->pid, thread);

    task->start = time;
    task->begin = MIN(task->begin, time);
    task->thread = thread;
    task->has_between = last_result && last_result <= time;
    task->between_ns = task->has_between ? time - last_result : 0;
    count_in_flight(logged, live, true);
}

/* What any mark may tell of its task. */
static void learn(struct logged *logged, struct logged_task *live, const struct mark *mark)
{
    struct task *task = &live->task;

    if (mark->model && (!task->model || mark->kind == MARK_SUBMIT))
        task->model = mark->model;
    if (mark->has_request) {
        task->has_request = true;
        task->priority = mark->priority;
        task->custom_id = mark->custom_id;
        task->core_id = mark->core_id;
    }
    live->estimate_ns = mark->estimate_ns ? mark->estimate_ns : live->estimate_ns;
    live->done = mark->done ? mark->done : live->done;
    if (!task->start && mark->submitted && mark->submitted <= mark->time + NS_PER_MS)
        start_task(logged, live, mark->submitted, 0);
}

static void begin_call(struct logged *logged, struct logged_task *live, const struct mark *mark)
{
    struct task *task = &live->task;

    live->call_begin[mark->kind] = mark->time;
    live->is_load |= mark->kind == MARK_LOAD;
    live->is_submitted |= mark->kind == MARK_SUBMIT;
    if (mark->kind == MARK_BUILD)
        task->thread = mark->thread;
    else if (mark->kind == MARK_SUBMIT && !task->start)
        start_task(logged, live, mark->time, mark->thread);
    else if (mark->kind == MARK_WAIT && !task->asked)
        task->asked = mark->time;
    else if (mark->kind == MARK_RELEASE)
        task->release = mark->time;
}

static void show_call(struct logged *logged, struct logged_task *live, const struct mark *mark)
{
    static const enum call_kind kinds[] = {[MARK_LOAD] = CALL_MODEL_LOAD,
                                           [MARK_BUILD] = CALL_SUBMIT,
                                           [MARK_SUBMIT] = CALL_SUBMIT,
                                           [MARK_WAIT] = CALL_WAIT,
                                           [MARK_RELEASE] = CALL_RELEASE};
    struct call call = {.kind = kinds[mark->kind],
                        .pid = mark->pid,
                        .thread = mark->thread,
                        .begin = live->call_begin[mark->kind],
                        .end = mark->time,
                        .task_id = live->is_load ? NO_TASK : mark->id};

    if (!call.begin || !call.thread)
        return;
    sink_send(logged->sink, ITEM_CALL, .call = &call);
    live->task.submit_shown |= call.kind == CALL_SUBMIT && call.end > call.begin;
    if (live->task.result == call.end && call.end > call.begin && call.kind != CALL_RELEASE)
        live->task.result_thread = call.thread;
}

static void end_call(struct logged *logged, struct logged_task *live, const struct mark *mark)
{
    struct task *task = &live->task;
    bool is_synchronous = mark->kind == MARK_BUILD && task->start && !live->is_submitted;

    if (mark->kind == MARK_WAIT)
        live->last_wait_end = mark->time;
    if (is_synchronous || (mark->kind == MARK_WAIT && live->done))
        set_result(logged, live, mark->time, mark->thread);
    if (is_synchronous || mark->kind == MARK_RELEASE || mark->kind == MARK_LOAD) {
        task->release = task->release ? task->release : mark->time;
        task->end = mark->time;
    }
    if (is_synchronous || mark->kind != MARK_BUILD)
        show_call(logged, live, mark);
}

static void take_progress(struct logged *logged, struct logged_task *live, const struct mark *mark)
{
    /* hbDNNInferV2 with no task handle submits by itself. */
    if (!live->task.start && live->call_begin[MARK_BUILD])
        start_task(logged, live, live->call_begin[MARK_BUILD], live->task.thread);
    if (mark->kind == MARK_READY)
        live->ready = mark->time;
    else if (mark->kind == MARK_DONE)
        live->done = mark->time;
    else
        logged_take_step(logged, live, mark);
}

static struct logged_task *task_for(struct logged *logged, const struct mark *mark)
{
    struct logged_task *live = table_get(&logged->tasks, mark->pid, mark->id);

    if (live && mark->kind == MARK_SUBMIT && mark->phase == 'B' && live->is_submitted && !live->done &&
        (live->is_ucp || mark->submitted != live->task.start) &&
        (!live->steps.count || logged_has_open_fc(live)))
        logged->clashes++;
    /* The number is in use again, as after a restart with the same pid. */
    if (live && mark->kind == MARK_SUBMIT && mark->phase == 'B' && live->is_submitted &&
        (live->is_ucp || mark->submitted != live->task.start) && live->steps.count) {
        close_task(logged, 0, 0, table_remove(&logged->tasks, mark->pid, mark->id));
        live = NULL;
    }
    /* What only ends something, or trails a release, would make a task that was already sent. */
    if (live || mark->is_vague ||
        (mark->phase == 'E' && mark->kind != MARK_RELEASE && mark->kind != MARK_WHOLE_FC))
        return live;
    if (table_count(&logged->tasks) >= LIVE_TASK_LIMIT)
        table_sweep(&logged->tasks, close_if_crowded, logged);
    table_put(&logged->tasks, mark->pid, mark->id, live = allocate(sizeof(*live)));
    live->task = (struct task){.pid = mark->pid, .id = mark->id, .begin = mark->time};
    live->is_ucp = mark->is_ucp;
    return live;
}

/* A line is there twice if two loggers wrote it, or if joined parts overlap. */
static bool is_copy(struct logged *logged, const struct mark *mark)
{
    if (mark->time != logged->alike[0].time || mark_rank(mark) != mark_rank(&logged->alike[0]))
        logged->alike_count = 0;
    for (const struct mark *other = logged->alike; other < logged->alike + logged->alike_count; other++) {
        if (other->pid == mark->pid && other->id == mark->id && other->thread == mark->thread &&
            other->phase == mark->phase && other->core == mark->core && other->handle == mark->handle &&
            other->name == mark->name && other->model == mark->model)
            return true;
    }
    if (logged->alike_count < COUNT_OF(logged->alike))
        logged->alike[logged->alike_count++] = *mark;
    return false;
}

void logged_take_mark(struct logged *logged, const struct mark *mark)
{
    if (!logged->has_runs && is_copy(logged, mark))
        return;
    logged->now = MAX(logged->now, mark->time);

    struct logged_task *live = task_for(logged, mark);
    if (!live)
        return;
    learn(logged, live, mark);
    if (mark->kind >= MARK_READY && mark->kind <= MARK_DONE)
        take_progress(logged, live, mark);
    else if (mark->phase == 'E')
        end_call(logged, live, mark);
    else
        begin_call(logged, live, mark);
    /* A cancelled task's FC runs on after the release. */
    if (live->task.end && !logged_has_open_fc(live))
        close_task(logged, 0, 0, table_remove(&logged->tasks, mark->pid, mark->id));
}

void logged_finish(struct logged *logged)
{
    table_sweep(&logged->tasks, close_task, logged);
    table_clear(&logged->last_results, NULL);
}
