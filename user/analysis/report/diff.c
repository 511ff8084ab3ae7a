#include "analysis/report/diff.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/columns.h"
#include "lib/base/json_writer.h"
#include "lib/base/units.h"

#define NAME_WIDTH 34

/* One figure of a model, before and after. Times are nanoseconds; NAN was not measured. */
struct diff_row {
    const char *key, *label;
    double old, new;
    bool is_time;
};

struct pair {
    const struct comparison *comparison;
    const struct model *old, *new; /* one may be NULL */
};

typedef void pair_visitor(void *context, const struct pair *pair);
typedef void change_visitor(void *context, const struct diff_row *change);

void diff_prepare_old(struct report *old)
{
    if (old->options.model)
        models_get(&old->models, old->options.model);
}

void diff_prepare_new(struct report *new, const struct report *old)
{
    array_for_each(model, &old->models.list) {
        if (strcmp((*model)->name, OTHER_NAME) != 0)
            models_get(&new->models, (*model)->name);
    }
}

bool diff_has_pooled_models(const struct comparison *comparison)
{
    return models_find(&comparison->old->models, OTHER_NAME) ||
           models_find(&comparison->new->models, OTHER_NAME);
}

static void visit_pairs(const struct comparison *comparison, pair_visitor *visit, void *context)
{
    report_for_each_model(model, comparison->old)
        visit(context, &(struct pair){comparison, model, models_find(&comparison->new->models, model->name)});
    report_for_each_model(model, comparison->new) {
        if (!models_find(&comparison->old->models, model->name))
            visit(context, &(struct pair){comparison, NULL, model});
    }
}

static const char *name_of(const struct pair *pair)
{
    return (pair->old ? pair->old : pair->new)->name;
}

/* Not finite if either is unknown, or if it grew from nothing. */
static double percent_change(struct diff_row change)
{
    return change.old == change.new ? 0 : 100 * (change.new - change.old) / change.old;
}

static double mean_of(const struct histogram *time)
{
    return time && time->count ? histogram_mean(time) : NAN;
}

static double percentile_of(const struct model *model, unsigned percent)
{
    return model->counters.latency.count ? (double)histogram_percentile(&model->counters.latency, percent)
                                         : NAN;
}

static struct diff_row percentile_change(const struct pair *pair, unsigned percent, const char *key,
                                         const char *label)
{
    return (struct diff_row){key, label, percentile_of(pair->old, percent), percentile_of(pair->new, percent),
                             true};
}

/* While the model was in use, so that a capture's idle start and end do not count. */
static struct diff_row rate_change(const struct pair *pair)
{
    return (struct diff_row){"per_second", "results a second, in use", model_rate_in_use(pair->old),
                             model_rate_in_use(pair->new), false};
}

static double failed_percent(const struct model *model)
{
    return percent_of(counters_failed(&model->counters), model->counters.tasks);
}

static void visit_figures(const struct pair *pair, change_visitor *visit, void *context)
{
    const struct model *old = pair->old, *new = pair->new;
    const struct diff_row changes[] = {
        {"tasks", "tasks", old->counters.tasks, new->counters.tasks, false},
        {"failed_percent", "without a result, %", failed_percent(old), failed_percent(new), false},
        rate_change(pair),
        percentile_change(pair, 50, "latency_p50_us", "latency p50"),
        percentile_change(pair, 99, "latency_p99_us", "latency p99"),
        {"latency_us", "latency, mean", mean_of(&old->counters.latency), mean_of(&new->counters.latency),
         true},
    };
    char key[32], label[32];

    for (size_t i = 0; i < COUNT_OF(changes); i++)
        visit(context, &changes[i]);
    for (const enum part *part = parts_in_time; part < parts_in_time + PART_COUNT; part++) {
        snprintf(key, sizeof(key), "%s_us", part_names[*part]);
        snprintf(label, sizeof(label), "  %s", part_names[*part]);
        visit(context, &(struct diff_row){key, label, mean_of(&old->counters.parts[*part]),
                                          mean_of(&new->counters.parts[*part]), true});
    }
    visit(context, &(struct diff_row){"between_us", "between tasks", mean_of(&old->between),
                                      mean_of(&new->between), true});
}

static const struct histogram *time_of_step(const struct model *model, const struct model_step *wanted)
{
    array_for_each(step, &model->steps) {
        if (step->name == wanted->name && step->occurrence == wanted->occurrence)
            return &step->time;
    }
    return NULL;
}

static void visit_step(const struct pair *pair, const struct model_step *step, change_visitor *visit,
                       void *context)
{
    char *name = model_step_name(step), *label = format_text("%s %s", step->name ? "CPU" : "BPU", name);

    visit(context, &(struct diff_row){name, label, mean_of(time_of_step(pair->old, step)),
                                      mean_of(time_of_step(pair->new, step)), true});
    free(name);
    free(label);
}

static void visit_steps(const struct pair *pair, change_visitor *visit, void *context)
{
    array_for_each(step, &pair->new->steps)
        visit_step(pair, step, visit, context);
    array_for_each(step, &pair->old->steps) {
        if (!time_of_step(pair->new, step))
            visit_step(pair, step, visit, context);
    }
}

/* Of the latency's parts and the time between tasks, the one whose mean moved most. Its key is NULL if none
 * did. */
static struct diff_row largest_change(const struct pair *pair)
{
    struct diff_row largest = {0};

    for (int part = 0; part <= PART_COUNT; part++) {
        struct diff_row row =
            part < PART_COUNT
                ? (struct diff_row){part_names[part], part_names[part],
                                    mean_of(&pair->old->counters.parts[part]),
                                    mean_of(&pair->new->counters.parts[part]), true}
                : (struct diff_row){"between", "the time between tasks", mean_of(&pair->old->between),
                                    mean_of(&pair->new->between), true};

        if (fabs(row.new - row.old) > fabs(largest.new - largest.old))
            largest = row;
    }
    return largest;
}

static void print_figure(FILE *to, const struct diff_row *change, double value)
{
    bool is_whole = !change->is_time && value == floor(value);

    fprintf(to, " %11s",
            isnan(value)      ? "-"
            : change->is_time ? format_time(value).text
            : is_whole        ? format_count(value).text
                              : format_figure(value).text);
}

static void print_change(void *context, const struct diff_row *change)
{
    FILE *to = context;

    if (!(change->old > 0) && !(change->new > 0))
        return;
    fputs("  ", to);
    print_cell(to, change->label, NAME_WIDTH);
    print_figure(to, change, change->old);
    print_figure(to, change, change->new);
    if (isfinite(percent_change(*change)))
        fprintf(to, " %+9.1f%%", percent_change(*change));
    fputc('\n', to);
}

static void print_pair(void *context, const struct pair *pair)
{
    char *heading = copy_text(name_of(pair));
    struct diff_row largest = pair->old && pair->new ? largest_change(pair) : (struct diff_row){0};
    FILE *to = context;

    if (!pair->old || !pair->new)
        text_append(&heading, ": only in the %s file", pair->old ? "old" : "new");
    else if (largest.key)
        text_append(&heading, ": %s changed most, from %s to %s", largest.label,
                    format_time(largest.old).text, format_time(largest.new).text);
    fputc('\n', to);
    print_folded(to, heading, 0, 2);
    free(heading);
    if (!pair->old || !pair->new)
        return;
    fprintf(to, "  %*s %11s %11s %10s\n", NAME_WIDTH, "", "old", "new", "change");
    visit_figures(pair, print_change, to);
    visit_steps(pair, print_change, to);
}

void diff_print_text(const struct comparison *comparison, FILE *to)
{
    const struct report *sides[] = {comparison->old, comparison->new};

    for (size_t i = 0; i < COUNT_OF(sides); i++)
        fprintf(to, "%s: %s, %s, %s\n", i ? "new" : "old", format_time(sides[i]->length_ns).text,
                format_counted(sides[i]->tasks, "task", "tasks").text,
                format_counted(incidents_count(&sides[i]->detector.incidents), "incident", "incidents").text);
    visit_pairs(comparison, print_pair, to);
}

static void add_figures(struct json_writer *json, const struct diff_row *change)
{
    double unit = change->is_time ? NS_PER_US : 1;

    json_number(json, "old", change->old / unit);
    json_number(json, "new", change->new / unit);
    json_number(json, "change_percent", percent_change(*change));
    json_close(json, '}');
}

static void add_change(void *context, const struct diff_row *change)
{
    json_open(context, change->key, '{');
    add_figures(context, change);
}

static void add_step(void *context, const struct diff_row *change)
{
    json_open(context, NULL, '{');
    json_text(context, "name", change->key);
    add_figures(context, change);
}

static void add_pair(void *context, const struct pair *pair)
{
    struct json_writer *json = context;

    json_open(json, NULL, '{');
    json_text(json, "name", name_of(pair));
    if (pair->old && pair->new) {
        json_text(json, "changed_most", largest_change(pair).key);
        visit_figures(pair, add_change, json);
        json_open(json, "steps", '[');
        visit_steps(pair, add_step, json);
        json_close(json, ']');
    } else {
        json_text(json, "only_in", pair->old ? "old" : "new");
    }
    json_close(json, '}');
}

void diff_print_json(const struct comparison *comparison, FILE *to)
{
    struct json_writer *json = &(struct json_writer){.to = to, .folded_levels = 3};

    json_open(json, NULL, '{');
    json_open(json, "models", '[');
    visit_pairs(comparison, add_pair, json);
    json_close(json, ']');
    json_sentences(json, "failures", diff_failures(comparison));
    json_close(json, '}');
}

static void check_pair(void *context, const struct pair *pair)
{
    double gate = pair->comparison->gate_percent;
    sentence_list *failures = context;

    if (!pair->old || !pair->old->counters.latency.count)
        return;
    if (!pair->new || !pair->new->counters.latency.count) {
        *array_append(failures) = format_text("%s has no results any more", name_of(pair));
        return;
    }

    double latency = percent_change(percentile_change(pair, 50, NULL, NULL));
    double rate = percent_change(rate_change(pair));
    if (latency > gate)
        *array_append(failures) =
            format_text("%s: its median latency grew by %.1f%%", name_of(pair), latency);
    if (-rate > gate)
        *array_append(failures) = format_text("%s: its rate fell by %.1f%%", name_of(pair), -rate);
}

sentence_list diff_failures(const struct comparison *comparison)
{
    sentence_list failures = {0};

    if (comparison->has_gate)
        visit_pairs(comparison, check_pair, &failures);
    return failures;
}
