#include "formats/read/join.h"

#include <stdlib.h>

#include "lib/base/memory.h"

#define WAITING_LIMIT 32768

/* What has come of a task so far, or what stands on a row without naming one. */
struct waiting {
    ARRAY(struct step) steps;
    uint64_t submit_begin, wait_end;
    uint32_t wait_thread;
};

static void free_waiting(struct join *join, struct waiting *waiting)
{
    join->step_count -= waiting->steps.count;
    free(waiting->steps.items);
    free(waiting);
}

struct eviction {
    struct join *join;
    size_t left;
};

static bool evict(void *context, uint64_t pid, uint64_t key, void *value)
{
    struct eviction *eviction = context;
    struct waiting *waiting = value;

    (void)pid, (void)key;
    if (eviction->left == 0)
        return false;
    eviction->left--;
    array_for_each(step, &waiting->steps)
        sink_send(eviction->join->sink, ITEM_STEP, .step = step);
    free_waiting(eviction->join, waiting);
    return true;
}

static struct waiting *waiting_for(struct join *join, struct table *table, uint32_t pid, uint64_t key)
{
    while (join->step_count > 2 * WAITING_LIMIT || table_count(table) > WAITING_LIMIT) {
        table_sweep(&join->by_row, evict, &(struct eviction){join, SIZE_MAX});
        table_sweep(&join->by_task, evict, &(struct eviction){join, table_count(&join->by_task) / 2 + 1});
    }

    struct waiting *waiting = table_get(table, pid, key);
    if (!waiting)
        table_put(table, pid, key, waiting = allocate(sizeof(*waiting)));
    return waiting;
}

void join_take_step(struct join *join, const struct owned_step *owned)
{
    struct waiting *waiting = owned->task_id == NO_TASK
                                  ? waiting_for(join, &join->by_row, owned->step.pid, owned->row)
                                  : waiting_for(join, &join->by_task, owned->step.pid, owned->task_id);

    *array_append(&waiting->steps) = owned->step;
    join->step_count++;
}

void join_take_wait(struct join *join, const struct owned_step *wait)
{
    const struct waiting *row = table_get(&join->by_row, wait->step.pid, wait->row);
    struct step *fc = row && row->steps.count ? &row->steps.items[row->steps.count - 1] : NULL;

    if (fc && fc->kind == STEP_FC && wait->step.end >= fc->begin && wait->step.end <= fc->end)
        fc->start = wait->step.end;
}

void join_take_call(struct join *join, const struct call *call)
{
    sink_send(join->sink, ITEM_CALL, .call = call);
    if (call->task_id == NO_TASK || call->error || call->kind > CALL_WAIT)
        return;

    struct waiting *waiting = waiting_for(join, &join->by_task, call->pid, call->task_id);
    if (call->kind == CALL_SUBMIT) {
        waiting->submit_begin = call->begin;
    } else if (!waiting->wait_end) {
        waiting->wait_end = call->end;
        waiting->wait_thread = call->thread;
    }
}

void join_take_task(struct join *join, const struct placed_task *placed)
{
    struct task task = placed->task;
    struct waiting *waiting = table_remove(&join->by_task, task.pid, task.id);

    if (waiting) {
        task.submit_shown = task.start && waiting->submit_begin == task.start;
        task.result_thread = waiting->wait_end == task.result ? waiting->wait_thread : 0;
    }
    if (!waiting || !waiting->steps.count) {
        free(waiting);
        waiting = table_remove(&join->by_row, task.pid, placed->row);
    }
    task_set_steps(&task, waiting ? waiting->steps.items : NULL, waiting ? waiting->steps.count : 0);
    sink_send(join->sink, ITEM_TASK, .task = &task);
    if (waiting)
        free_waiting(join, waiting);
}

void join_finish(struct join *join)
{
    table_sweep(&join->by_row, evict, &(struct eviction){join, SIZE_MAX});
    table_sweep(&join->by_task, evict, &(struct eviction){join, SIZE_MAX});
}
