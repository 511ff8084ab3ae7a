#include "formats/read/pids.h"

#include <stdlib.h>

#include "lib/base/memory.h"

#define PROCESS_LIMIT 1024
#define ALIAS_LIMIT 99
#define EARLY_TASKS 16
#define DISORDER_NS NS_PER_S
#define STEP_BACK_NS (20 * NS_PER_MS)

struct early_task {
    int64_t id;
    uint64_t time;
    const char *model;
    enum mark_kind kind; /* of its first mark */
    bool has_run;
};

struct logged_process {
    uint32_t pid, alias;
    uint64_t first_time, last_time, openings, steps_back;
    size_t task_count;
    struct early_task tasks[EARLY_TASKS];
};

static struct logged_process *process_for(struct pids *pids, uint32_t pid)
{
    struct logged_process *process = pids->latest;

    if (!process || process->pid != pid)
        process = table_get(&pids->processes, 0, pid);
    if (!process && table_count(&pids->processes) < PROCESS_LIMIT) {
        table_put(&pids->processes, 0, pid, process = allocate(sizeof(*process)));
        process->pid = pid;
    }
    return pids->latest = process;
}

static struct early_task *early_task_of(struct logged_process *process, int64_t id)
{
    for (size_t i = 0; i < process->task_count; i++) {
        if (process->tasks[i].id == id)
            return &process->tasks[i];
    }
    return NULL;
}

static bool opens_task(const struct mark *mark)
{
    return mark->phase == 'B' && mark->kind <= MARK_SUBMIT && !mark->is_vague;
}

static bool starts_again(const struct logged_process *process, const struct early_task *task,
                         const struct mark *mark)
{
    bool is_copy = mark->time == task->time && mark->model == task->model;
    /* In a shuffled file, the place of a line tells nothing. */
    bool is_in_order = process->steps_back <= process->openings / 3;
    uint64_t disorder = MIN(DISORDER_NS, elapsed(process->first_time, process->last_time) / 2);

    /* One process may use a number again, but then the time goes on. Only a new one loads under an old
     * number. */
    return task->has_run && mark->kind == task->kind && !is_copy && is_in_order &&
           (mark->kind == MARK_LOAD || elapsed(mark->time, process->last_time) > disorder);
}

void pids_assign(struct pids *pids, struct mark *mark)
{
    struct logged_process *process = process_for(pids, mark->pid);

    if (!process)
        return;

    bool opens = opens_task(mark), has_run = mark->kind == MARK_DONE || mark->kind == MARK_RELEASE ||
                                             (mark->kind == MARK_LOAD && !opens);
    struct early_task *task = opens || has_run ? early_task_of(process, mark->id) : NULL;
    if (opens && task && process->alias < ALIAS_LIMIT && starts_again(process, task, mark)) {
        *process = (struct logged_process){.pid = process->pid, .alias = process->alias + 1};
        pids->shared_pid = process->pid;
        task = NULL;
    }
    if (opens && !task && process->task_count < EARLY_TASKS)
        process->tasks[process->task_count++] =
            (struct early_task){mark->id, mark->time, mark->model, mark->kind, false};
    else if (has_run && task)
        task->has_run = true;
    if (opens) {
        process->first_time = process->openings++ ? process->first_time : mark->time;
        process->steps_back += elapsed(mark->time, process->last_time) > STEP_BACK_NS;
    }
    process->last_time = MAX(process->last_time, mark->time);
    mark->pid += process->alias * PID_ALIAS_STEP;
}

void pids_free(struct pids *pids)
{
    table_clear(&pids->processes, free);
}
