#include "analysis/report/cores.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/names.h"

/* How far from their place in time runs are looked for. */
#define RUN_DISORDER 128

static struct holder *holder_for(struct cores *cores, const char *name)
{
    struct holder *holder = table_get(&cores->by_name, 0, (uintptr_t)name);

    if (holder)
        return holder;
    name = name_from(name);
    if (cores->holders.count >= MODEL_LIMIT && !cores_find_holder(cores, name))
        name = name_from(OTHER_NAME);
    holder = table_get(&cores->by_name, 0, (uintptr_t)name);
    if (!holder) {
        holder = *array_append(&cores->holders) = allocate(sizeof(*holder));
        holder->name = name;
        table_put(&cores->by_name, 0, (uintptr_t)name, holder);
    }
    return holder;
}

const struct holder *cores_find_holder(const struct cores *cores, const char *name)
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

    struct holder *holder = holder_for(cores, run->model ? run->model : UNKNOWN_MODEL);
    struct core_use *use = &cores->use[run->core];
    struct span whole = {run->start, run->end}, counted = span_within(whole, selected);

    cores->runs[cores->run_count++ % RUNS_REMEMBERED] =
        (struct past_run){whole, holder, run->task_id, run->pid, run->core};
    holder->pid = run->pid;
    span_extend(&holder->seen, whole);
    histogram_add(&holder->run_lengths, span_length(whole));
    use->seen = true;
    if (span_length(counted) == 0)
        return;
    holder->busy_ns[run->core] += span_length(counted);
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

uint64_t holder_busy_ns(const struct holder *holder)
{
    uint64_t sum = 0;

    for (int core = 0; holder && core < CORE_LIMIT; core++)
        sum += holder->busy_ns[core];
    return sum;
}

uint64_t core_idle_with_work_ns(const struct core_use *use)
{
    return elapsed(use->busy_ns, use->wanted.total);
}

void cores_visit_runs(const struct cores *cores, struct span span, uint64_t near, run_visitor *visit,
                      void *context)
{
    uint64_t oldest = elapsed(RUNS_REMEMBERED, cores->run_count);
    unsigned too_early = 0;

    for (uint64_t i = MIN(near + RUN_DISORDER, cores->run_count); i > oldest && too_early < RUN_DISORDER;
         i--) {
        const struct past_run *run = &cores->runs[(i - 1) % RUNS_REMEMBERED];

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
    array_for_each(holder, &cores->holders)
        (*holder)->seen = (struct span){0};
    cores->run_count = 0;
}

static int compare_holders(const void *left, const void *right)
{
    const struct holder *a = *(struct holder *const *)left, *b = *(struct holder *const *)right;
    uint64_t a_ns = holder_busy_ns(a), b_ns = holder_busy_ns(b);

    return a_ns != b_ns ? (a_ns < b_ns) - (a_ns > b_ns) : strcmp(a->name, b->name);
}

void cores_sort(struct cores *cores)
{
    if (cores->holders.count > 1)
        qsort(cores->holders.items, cores->holders.count, sizeof(struct holder *), compare_holders);
}

static void free_holder(void *value)
{
    struct holder *holder = value;

    histogram_free(&holder->run_lengths);
    free(holder);
}

void cores_free(struct cores *cores)
{
    table_clear(&cores->by_name, free_holder);
    free(cores->holders.items);
}
