#include "sources/bpu/tasks.h"

#include <stdio.h>
#include <stdlib.h>

#include "lib/base/names.h"
#include "sources/bpu/errors.h"
#include "sources/bpu/program.h"
#include "sources/bpu/publish.h"
#include "sources/bpu/works.h"

/* The runtimes allow 32. */
#define TASK_LIMIT 4096
#define OPEN_TASK_LIMIT 512
#define EXPIRY_NS (10 * NS_PER_S)
#define PREEMPTING_PRIORITY 254

static void count_in_flight(struct program *program, const struct live_task *task, int change)
{
    if (task->hidden)
        return;
    program->in_flight += change;
    if (program->chosen)
        sink_send(program->decoder->sink, ITEM_COUNTER,
                  .counter = &(struct counter){COUNTER_IN_FLIGHT, program->pid, NULL, now_of(program),
                                               program->in_flight * 1000LL});
}

static void let_go_of_running_works(struct live_task *task)
{
    for (size_t i = task->works.count; i-- > 0;) {
        if (work_is_running(task->works.items[i]))
            work_abandon(task->works.items[i]);
    }
}

/* They are only closed here, since the caller may hold one. */
static void make_room(struct program *program)
{
    size_t open = 0;

    for (size_t i = program->tasks.count; program->tasks.count >= OPEN_TASK_LIMIT && i-- > 0;) {
        struct live_task *task = program->tasks.items[i];

        if (!task->closed && ++open >= OPEN_TASK_LIMIT)
            task_close(program, task);
        if (program->tasks.count - i >= TASK_LIMIT) {
            let_go_of_running_works(task);
            works_settle(program->decoder, true);
        }
    }
}

struct live_task *task_begin(struct program *program, const struct thread *thread, bool hidden)
{
    struct live_task *task = allocate(sizeof(*task));
    int64_t id = hidden ? --program->last_hidden_id + NO_TASK : ++program->last_task_id;

    make_room(program);
    task->task = (struct task){.pid = program->pid, .id = id, .begin = now_of(program)};
    task->unseen = !thread;
    task->hidden = hidden;
    if (thread) {
        task->task.thread = thread->tid;
        task->task.has_between = thread->last_result != 0;
        task->task.between_ns = thread->last_result ? elapsed(thread->last_result, task->task.begin) : 0;
    } else {
        program_suspect_unseen(program);
    }
    count_in_flight(program, task, 1);
    return *array_append(&program->tasks) = task;
}

void task_add_model(struct program *program, struct live_task *task, uint64_t model)
{
    const char *name = program_model_name(program, model, &task->task.model_guessed);
    char joined[NAME_LENGTH_LIMIT + 1];

    task->models_key = mix(mix(task->models_key, model), (uintptr_t)name);
    if (task->model_count++ == 0) {
        task->first_model = model;
        task->task.model = name;
        return;
    }
    snprintf(joined, sizeof(joined), "%s+%s", task_name(&task->task), name ? name : UNKNOWN_MODEL);
    task->task.model = name_from(joined);
}

void task_take_handle(struct program *program, struct live_task *task, uint64_t handle)
{
    struct live_task *older = handle == task->handle ? NULL : tasks_find_by_handle(program, handle);

    if (older)
        task_close(program, older);
    task->handle = handle;
}

void task_set_request(struct program *program, struct live_task *task, int32_t priority, int64_t core_id,
                      int64_t custom_id)
{
    task->task.has_request = true;
    task->task.priority = priority;
    task->task.core_id = core_id;
    task->task.custom_id = custom_id;
    if (priority >= PREEMPTING_PRIORITY)
        program->decoder->cores_unsure_until = MAX(program->decoder->cores_unsure_until, now_of(program));
}

void task_start(struct program *program, struct live_task *task, const struct thread *thread)
{
    task->task.start = now_of(program);
    task->task.thread = thread->tid;
}

void task_set_outcome(struct program *program, struct live_task *task, int32_t status, uint64_t time,
                      struct thread *waiter)
{
    if (task->task.status)
        return;
    task->task.status = status ? error_name(status) : STATUS_OK;
    if (status != 0 || task->damaged)
        return;

    struct thread *submitter = program_find_thread(program, task->task.thread);
    task->task.result = time;
    if (submitter && !task->hidden)
        submitter->last_result = MAX(submitter->last_result, time);
    if (waiter) {
        task->task.result_thread = waiter->tid;
        waiter->last_result = time;
    }
}

void task_refuse(struct live_task *task, int32_t status)
{
    task->task.refused = true;
    task->task.status = error_name(status);
    task->task.result = 0;
}

void task_close(struct program *program, struct live_task *task)
{
    if (task->closed)
        return;
    task->closed = true;
    task->task.end = now_of(program);
    program->closed_count++;
    count_in_flight(program, task, -1);
}

struct live_task *tasks_find_by_handle(const struct program *program, uint64_t handle)
{
    for (size_t i = program->tasks.count; handle && i-- > 0;) {
        struct live_task *task = program->tasks.items[i];

        if (task->handle == handle && !task->task.release && !task->closed)
            return task;
    }
    return NULL;
}

struct live_task *tasks_find_by_id(const struct program *program, int64_t id)
{
    for (size_t i = program->tasks.count; i-- > 0;) {
        struct live_task *task = program->tasks.items[i];

        if (task->task.id == id)
            return task->closed ? NULL : task;
    }
    return NULL;
}

bool task_has_running_work(const struct live_task *task)
{
    array_for_each(work, &task->works) {
        if (work_is_running(*work))
            return true;
    }
    return false;
}

static bool is_settled(const struct live_task *task)
{
    array_for_each(work, &task->works) {
        if ((*work)->state != WORK_SETTLED)
            return false;
    }
    return true;
}

void tasks_send_finished(struct program *program)
{
    size_t kept = 0;

    if (program->closed_count == 0)
        return;
    array_for_each(slot, &program->tasks) {
        struct live_task *task = *slot;

        if (!task->closed || !is_settled(task)) {
            program->tasks.items[kept++] = task;
            continue;
        }
        publish_task(program, task);
        array_for_each(work, &task->works)
            free(*work);
        free(task->works.items);
        free(task);
        program->closed_count--;
    }
    program->tasks.count = kept;
}

static void abandon_all_works(struct program *program)
{
    while (program->running.count > 0)
        work_abandon(program->running.items[program->running.count - 1]);
}

void tasks_note_loss(struct program *program)
{
    array_for_each(task, &program->tasks) {
        (*task)->damaged |= !(*task)->closed && !(*task)->task.status;
        (*task)->lost_at = now_of(program);
    }
    abandon_all_works(program);
    program_suspect_unseen(program);
}

void tasks_expire(struct program *program)
{
    uint64_t now = now_of(program);

    array_for_each(slot, &program->tasks) {
        struct live_task *task = *slot;

        if (task->closed && elapsed(task->task.end, now) > EXPIRY_NS)
            let_go_of_running_works(task);
        else if (task->lost_at && elapsed(task->lost_at, now) > EXPIRY_NS)
            task_close(program, task);
    }
}

uint32_t tasks_end_all(struct program *program, uint64_t time)
{
    uint32_t unfinished = 0;

    array_for_each(task, &program->tasks) {
        unfinished += task_is_working(*task) && !(*task)->hidden;
        task_close(program, *task);
        (*task)->task.end = MIN((*task)->task.end, time);
    }
    abandon_all_works(program);
    array_for_each(fc, &program->decoder->ended) {
        if ((*fc)->program == program) {
            works_settle(program->decoder, true);
            break;
        }
    }
    tasks_send_finished(program);
    return unfinished;
}
