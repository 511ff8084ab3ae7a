
#include "formats/chrome/task_builder.h"

#include <stdlib.h>

#include "lib/base/memory.h"

#define PENDING_LIMIT 32768

/* What has come of a task so far, or what stands on a row without naming one. */
struct pending_task {
    ARRAY(struct step) steps;
    uint64_t submit_begin, wait_begin, wait_end;
    uint32_t wait_thread;
};

static void free_pending(struct task_builder *builder, struct pending_task *pending)
{
    builder->step_count -= pending->steps.count;
    free(pending->steps.items);
    free(pending);
}

struct eviction {
    struct task_builder *builder;
    size_t left;
};

static bool evict(void *context, uint64_t pid, uint64_t key, void *value)
{
    struct eviction *eviction = context;
    struct pending_task *pending = value;

    (void)pid, (void)key;
    if (eviction->left == 0)
        return false;
    eviction->left--;
    array_for_each(step, &pending->steps)
        sink_send(eviction->builder->sink, ITEM_STEP, .step = step);
    free_pending(eviction->builder, pending);
    return true;
}

static struct pending_task *find_pending(struct task_builder *builder, struct table *table, uint32_t pid,
                                         uint64_t key)
{
    while (builder->step_count > 2 * PENDING_LIMIT || table_count(table) > PENDING_LIMIT) {
        table_sweep(&builder->by_row, evict, &(struct eviction){builder, SIZE_MAX});
        table_sweep(&builder->by_task, evict,
                    &(struct eviction){builder, table_count(&builder->by_task) / 2 + 1});
    }

    struct pending_task *pending = table_get(table, pid, key);
    if (!pending)
        table_put(table, pid, key, pending = allocate(sizeof(*pending)));
    return pending;
}

void task_builder_add_step(struct task_builder *builder, const struct owned_step *owned)
{
    struct pending_task *pending =
        owned->task_id == NO_TASK ? find_pending(builder, &builder->by_row, owned->step.pid, owned->row)
                                  : find_pending(builder, &builder->by_task, owned->step.pid, owned->task_id);

    *array_append(&pending->steps) = owned->step;
    builder->step_count++;
}

void task_builder_add_wait(struct task_builder *builder, const struct owned_step *wait)
{
    const struct pending_task *row = table_get(&builder->by_row, wait->step.pid, wait->row);
    struct step *fc = row && row->steps.count ? &row->steps.items[row->steps.count - 1] : NULL;

    if (fc && fc->kind == STEP_FC && wait->step.end >= fc->begin && wait->step.end <= fc->end)
        fc->start = wait->step.end;
}

void task_builder_add_call(struct task_builder *builder, const struct call *call)
{
    sink_send(builder->sink, ITEM_CALL, .call = call);
    if (call->task_id == NO_TASK || call->error || call->kind > CALL_WAIT)
        return;

    struct pending_task *pending = find_pending(builder, &builder->by_task, call->pid, call->task_id);
    if (call->kind == CALL_SUBMIT) {
        pending->submit_begin = call->begin;
    } else if (!pending->wait_end) {
        pending->wait_begin = call->begin;
        pending->wait_end = call->end;
        pending->wait_thread = call->thread;
    }
}

void task_builder_add_task(struct task_builder *builder, const struct placed_task *placed)
{
    struct task task = placed->task;
    struct pending_task *pending = table_remove(&builder->by_task, task.pid, task.id);

    if (pending) {
        task.submit_shown = task.start && pending->submit_begin == task.start;
        task.result_thread = pending->wait_end == task.result ? pending->wait_thread : 0;
        task.asked = task.result_thread ? pending->wait_begin : 0;
    }
    if (!pending || !pending->steps.count) {
        free(pending);
        pending = table_remove(&builder->by_row, task.pid, placed->row);
    }
    task_set_steps(&task, pending ? pending->steps.items : NULL, pending ? pending->steps.count : 0);
    sink_send(builder->sink, ITEM_TASK, .task = &task);
    if (pending)
        free_pending(builder, pending);
}

void task_builder_finish(struct task_builder *builder)
{
    table_sweep(&builder->by_row, evict, &(struct eviction){builder, SIZE_MAX});
    table_sweep(&builder->by_task, evict, &(struct eviction){builder, SIZE_MAX});
}
