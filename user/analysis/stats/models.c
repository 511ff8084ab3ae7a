#include "analysis/stats/models.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/names.h"

const enum part parts_in_time[] = {PART_SCHEDULE, PART_QUEUE, PART_BPU, PART_CPU, PART_PICKUP};

const char *bounded_name(const struct table *by_name, const char *name)
{
    /* A literal has another address than the same name from a file. */
    name = name_from(name);
    return table_count(by_name) < MODEL_LIMIT || table_get(by_name, 0, (uintptr_t)name)
               ? name
               : name_from(OTHER_NAME);
}

struct model *models_get(struct models *models, const char *name)
{
    struct model *model = table_get(&models->by_name, 0, (uintptr_t)name);

    if (model)
        return model;
    name = bounded_name(&models->by_name, name);
    model = table_get(&models->by_name, 0, (uintptr_t)name);
    if (!model) {
        model = *array_append(&models->list) = allocate(sizeof(*model));
        model->name = name;
        table_put(&models->by_name, 0, (uintptr_t)name, model);
    }
    return model;
}

const struct model *models_find(const struct models *models, const char *name)
{
    const struct model *model = table_get(&models->by_name, 0, (uintptr_t)name_from(name));

    return model && model->counters.tasks ? model : NULL;
}

static struct status_count *find_status(const struct model *model, const char *status)
{
    array_for_each(entry, &model->statuses) {
        if (entry->status == status || strcmp(entry->status, status) == 0)
            return entry;
    }
    return NULL;
}

static void count_status(struct model *model, const char *status)
{
    struct status_count *entry = find_status(model, status);

    if (!entry && model->statuses.count >= STATUS_LIMIT)
        entry = find_status(model, status = OTHER_NAME);
    if (entry)
        entry->tasks++;
    else
        *array_append(&model->statuses) = (struct status_count){status, 1};
}

double model_rate_in_use(const struct model *model)
{
    return (double)model->counters.latency.count * NS_PER_S / MAX(model_time_in_use(model), 1);
}

static const char *name_of(const struct step *step)
{
    return step->kind == STEP_FC ? NULL : step->name ? step->name : "operator";
}

/* The place of the task's step among the model's, made at `expected` if it is new; -1 if there is no room. */
static long place_step(struct models *models, struct model *model, const struct task *task, size_t index,
                       size_t expected)
{
    struct model_step wanted = {.kind = task->steps[index].kind, .name = name_of(&task->steps[index])};

    for (size_t i = 0; i <= index; i++)
        wanted.occurrence += name_of(&task->steps[i]) == wanted.name;
    array_for_each(step, &model->steps) {
        if (step->name == wanted.name && step->occurrence == wanted.occurrence)
            return step - model->steps.items;
    }
    if (model->steps.count >= MODEL_STEP_LIMIT || models->step_count >= ALL_STEPS_LIMIT)
        return -1;

    struct model_step *last = array_append(&model->steps), *place = model->steps.items + expected;
    memmove(place + 1, place, (last - place) * sizeof(*place));
    *place = wanted;
    models->step_count++;
    return expected;
}

static void count_steps(struct models *models, struct model *model, const struct task *task)
{
    bool as_usual = true;
    size_t expected = 0;

    model->steps_left_out |= task->step_count > MODEL_STEP_LIMIT;
    for (size_t i = 0; i < MIN(task->step_count, MODEL_STEP_LIMIT); i++) {
        const struct step *step = &task->steps[i];

        as_usual = as_usual && i < model->steps.count && model->steps.items[i].name == name_of(step);
        long place = as_usual ? (long)i : place_step(models, model, task, i, expected);
        if (place < 0) {
            model->steps_left_out = true;
            continue;
        }
        if (step->end)
            histogram_add(&model->steps.items[place].time, elapsed(step->start, step->end));
        if (step->estimate_ns)
            model->steps.items[place].estimate_ns = step->estimate_ns;
        expected = place + 1;
    }
}

/* A weighted majority vote, which needs no table of threads. */
static void vote_for_caller(struct model *model, const struct task *task)
{
    int64_t weight = 1 + (task->has_between ? task->between_ns / NS_PER_US : 0);

    model->thread_lead += task->thread == model->thread && task->pid == model->pid ? weight : -weight;
    if (model->thread_lead < 0) {
        model->thread_lead = -model->thread_lead;
        model->pid = task->pid;
        model->thread = task->thread;
    }
}

static void pause_use(struct model *model)
{
    model->earlier_active_ns = model_time_in_use(model);
    model->active = (struct span){0};
}

static void count_times(struct model *model, const struct task *task)
{
    bool has_parts = task_has_parts(task);

    if (is_restart(&model->highest_pid, task->pid, elapsed(model->active.to, task->start),
                   model->counters.tasks, model_time_in_use(model)))
        pause_use(model);
    span_extend(&model->active, (struct span){task->start, task->result});
    coverage_add(&model->in_flight,
                 (struct span){task->start, elapsed(has_parts ? task->late_ns : 0, task->result)});
    model->by_pairing[task->pairing]++;
    trend_add(&model->trend, task);
    if (!has_parts)
        return;
    histogram_add(&model->late, task->late_ns);
    model->split_partial += task->split_partial;
}

static void count_states(struct model *model, const struct task *task)
{
    if (task->states.has_wait)
        histogram_add(&model->cpu_wait, task->states.wait_ns);
    if (task->states.has_between) {
        model->between_states.all_ns += task->between_ns;
        model->between_states.running_ns += task->states.between_running_ns;
        model->between_states.waiting_ns += task->states.between_waiting_ns;
    }
}

static void count_steady(struct steady_counts *counts, const struct task *task)
{
    uint64_t estimate_ns = 0, done = task->result;

    if (task->refused) {
        counts->refused_as_full += strstr(task->status, "TASK_NUM") != NULL;
        return;
    }
    for (const struct step *step = task->steps; step < task->steps + task->step_count; step++) {
        estimate_ns += step->estimate_ns;
        done = MAX(done, step->end);
    }
    if (!task->start)
        return;
    if (!done) {
        counts->unserved++;
        counts->unserved_ns += elapsed(task->start, task->end);
    }
    /* A program may keep its results for a while, as in a queue to a slow thread. */
    if (done && task->release)
        counts->longest_hold_ns = MAX(counts->longest_hold_ns, elapsed(done, task->release));
    else if (done)
        counts->leaked += elapsed(done, task->end) > MAX(LEAKED_AFTER_NS, 4 * counts->longest_hold_ns);
    if (estimate_ns && task_has_parts(task)) {
        counts->estimated++;
        counts->overlong += task->part_ns[PART_BPU] >= 2 * estimate_ns;
        counts->estimate_ns += estimate_ns;
        counts->estimated_bpu_ns += task->part_ns[PART_BPU];
    }
}

void models_count_task(struct models *models, struct model *model, const struct task *task)
{
    counters_add(&model->counters, task, NULL);
    count_status(model, task->status);
    model->refused += task->refused;
    model->never_released += !task->release && !task->refused && task_status_kind(task) != KIND_PARTIAL;
    model->blocking_releases += task->release && elapsed(task->release, task->end) >= BLOCKING_RELEASE_NS;
    model->name_guessed += task->model_guessed;
    vote_for_caller(model, task);
    count_states(model, task);
    count_steady(&model->steady, task);
    if (task->has_between)
        histogram_add(&model->between, task->between_ns);
    if (task_has_latency(task))
        count_times(model, task);
    /* The first steps of a task whose start was not seen may be missing, which would shift the rest. */
    if (task->start)
        count_steps(models, model, task);
}

void models_begin_capture(struct models *models)
{
    array_for_each(entry, &models->list) {
        struct model *model = *entry;

        pause_use(model);
        model->highest_pid = 0;
        trend_clear(&model->trend);
        coverage_restart(&model->in_flight);
    }
}

static int compare_models(const void *left, const void *right)
{
    const struct model *a = *(struct model *const *)left, *b = *(struct model *const *)right;

    if (a->counters.tasks != b->counters.tasks)
        return a->counters.tasks < b->counters.tasks ? 1 : -1;
    return strcmp(a->name, b->name);
}

void models_sort(struct models *models)
{
    if (models->list.count > 1)
        qsort(models->list.items, models->list.count, sizeof(struct model *), compare_models);
}

char *model_step_name(const struct model_step *step)
{
    return step->name ? copy_text(step->name) : format_text("segment %u", step->occurrence);
}

static void visit_row(model_row_visitor *visit, void *context, struct model_row row)
{
    if (row.time->count)
        visit(context, &row);
}

void model_visit_rows(const struct model *model, model_row_visitor *visit, void *context)
{
    visit_row(visit, context, (struct model_row){.name = "latency", .time = &model->counters.latency});
    for (const enum part *part = parts_in_time; part < parts_in_time + PART_COUNT; part++)
        visit_row(visit, context,
                  (struct model_row){part_names[*part], &model->counters.parts[*part], 0, true});
    visit_row(visit, context, (struct model_row){.name = "between tasks", .time = &model->between});
    visit_row(visit, context, (struct model_row){.name = "waiting for a CPU", .time = &model->cpu_wait});
    array_for_each(step, &model->steps) {
        char *own_name = model_step_name(step);
        char *name =
            format_text("%zu. %s %s", step - model->steps.items + 1, step->name ? "CPU" : "BPU", own_name);

        visit_row(visit, context, (struct model_row){name, &step->time, step->estimate_ns, false});
        free(own_name);
        free(name);
    }
}

static void free_model(void *value)
{
    struct model *model = value;

    array_for_each(step, &model->steps)
        histogram_free(&step->time);
    counters_free(&model->counters);
    histogram_free(&model->late);
    histogram_free(&model->between);
    histogram_free(&model->cpu_wait);
    baseline_free(&model->baseline);
    trend_clear(&model->trend);
    free(model->steps.items);
    free(model->statuses.items);
    free(model);
}

void models_free(struct models *models)
{
    table_clear(&models->by_name, free_model);
    free(models->list.items);
}
