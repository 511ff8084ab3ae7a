#include "analysis/stats/cores.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/names.h"

/* How far from their place in time runs are looked for. */
#define RUN_DISORDER 128

static struct core_user *core_user_for(struct cores *cores, const char *name)
{
    struct core_user *core_user = table_get(&cores->by_name, 0, (uintptr_t)name);

    if (core_user)
        return core_user;
    name = bounded_name(&cores->by_name, name);
    core_user = table_get(&cores->by_name, 0, (uintptr_t)name);
    if (!core_user) {
        core_user = *array_append(&cores->core_users) = allocate(sizeof(*core_user));
        core_user->name = name;
        table_put(&cores->by_name, 0, (uintptr_t)name, core_user);
    }
    return core_user;
}

const struct core_user *cores_find_user(const struct cores *cores, const char *name)
{
    return table_get(&cores->by_name, 0, (uintptr_t)name_from(name));
}

static bool is_core(int core)
{
    return core >= 0 && core < CORE_LIMIT;
}

void cores_count_run(struct cores *cores, const struct run *run, struct span selected)
{
    if (!is_core(run->core))
        return;

    struct core_user *core_user = core_user_for(cores, run->model ? run->model : UNKNOWN_MODEL);
    struct core_use *use = &cores->use[run->core];
    struct span whole = {run->start, run->end}, counted = span_within(whole, selected);

    cores->runs[cores->run_count++ % RUNS_KEPT] =
        (struct past_run){whole, core_user, run->task_id, run->pid, run->core};
    core_user->pid = run->pid;
    span_extend(&core_user->seen, whole);
    histogram_add(&core_user->run_lengths, span_length(whole));
    use->seen = true;
    if (span_length(counted) == 0)
        return;
    core_user->busy_ns[run->core] += span_length(counted);
    use->busy_ns += span_length(counted);
    span_extend(&use->active, counted);
    coverage_add(&use->wanted, counted);
}

void cores_count_task(struct cores *cores, const struct task *task, struct span selected)
{
    unsigned done = 0;

    if (!task->start)
        return;
    for (size_t i = task->step_count; i-- > 0;) {
        const struct step *step = &task->steps[i];

        if (step->kind != STEP_FC || !step->end || !is_core(step->core) || done & 1U << step->core)
            continue;
        done |= 1U << step->core;
        coverage_add(&cores->use[step->core].wanted,
                     span_within((struct span){task->start, step->start}, selected));
    }
}

uint64_t core_user_busy_ns(const struct core_user *core_user)
{
    uint64_t sum = 0;

    for (int core = 0; core_user && core < CORE_LIMIT; core++)
        sum += core_user->busy_ns[core];
    return sum;
}

uint64_t core_idle_with_work_ns(const struct core_use *use)
{
    return elapsed(use->busy_ns, use->wanted.total);
}

void cores_visit_runs(const struct cores *cores, struct span span, uint64_t near, run_visitor *visit,
                      void *context)
{
    uint64_t oldest = elapsed(RUNS_KEPT, cores->run_count);
    unsigned too_early = 0;

    for (uint64_t i = MIN(near + RUN_DISORDER, cores->run_count); i > oldest && too_early < RUN_DISORDER;
         i--) {
        const struct past_run *run = &cores->runs[(i - 1) % RUNS_KEPT];

        too_early = run->span.to <= span.from ? too_early + 1 : 0;
        if (span_overlap(run->span, span))
            visit(context, run);
    }
}

void cores_begin_capture(struct cores *cores)
{
    for (struct core_use *use = cores->use; use < cores->use + CORE_LIMIT; use++) {
        use->earlier_active_ns += span_length(use->active);
        use->active = (struct span){0};
        coverage_restart(&use->wanted);
    }
    array_for_each(core_user, &cores->core_users)
        (*core_user)->seen = (struct span){0};
    cores->run_count = 0;
}

static int compare_core_users(const void *left, const void *right)
{
    const struct core_user *a = *(struct core_user *const *)left, *b = *(struct core_user *const *)right;
    uint64_t a_ns = core_user_busy_ns(a), b_ns = core_user_busy_ns(b);

    return a_ns != b_ns ? (a_ns < b_ns) - (a_ns > b_ns) : strcmp(a->name, b->name);
}

void cores_sort(struct cores *cores)
{
    if (cores->core_users.count > 1)
        qsort(cores->core_users.items, cores->core_users.count, sizeof(struct core_user *),
              compare_core_users);
}

static void free_core_user(void *value)
{
    struct core_user *core_user = value;

    histogram_free(&core_user->run_lengths);
    free(core_user);
}

void cores_free(struct cores *cores)
{
    table_clear(&cores->by_name, free_core_user);
    free(cores->core_users.items);
}
