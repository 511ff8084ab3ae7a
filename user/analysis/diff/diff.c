#include "analysis/diff/diff.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/*
 * Two runs also differ in ways that neither shows by itself, such as where their threads were placed. These
 * least values of the noise come from repeated runs; see docs/reference.md.
 */
#define LEAST_NOISE_SHARE 0.01
/* The same work takes more CPU time when other work has cooled the caches, or the clock has changed. */
#define LEAST_CPU_NOISE_SHARE 0.2
#define LEAST_NOISE_NS (50 * NS_PER_US)

static const struct estimate unknown = {NAN, {NAN, NAN}};

/* Fills in one side of a table. The new file comes first, and so sets the order of the rows. */
struct table_filler {
    struct diff_subject *subject;
    const struct diff_input *input;
    bool is_old;
};

static struct diff_side *side_of(const struct table_filler *filler)
{
    return filler->is_old ? &filler->subject->old : &filler->subject->new;
}

static bool is_same_row(const struct diff_row *row, const struct diff_row *other)
{
    return row->role == other->role && row->kind == other->kind && strcmp(row->key, other->key) == 0 &&
           row->occurrence == other->occurrence;
}

static void put_row(const struct table_filler *filler, struct diff_row wanted, struct estimate estimate)
{
    struct diff_row *row = NULL;

    array_for_each(other, &filler->subject->rows)
        row = !row && is_same_row(other, &wanted) ? other : row;
    if (!row) {
        *(row = array_append(&filler->subject->rows)) = wanted;
        row->key = copy_text(wanted.key);
        row->label = copy_text(wanted.label);
        row->old = row->new = unknown;
    }
    *(filler->is_old ? &row->old : &row->new) = estimate;
}

static void put_number(const struct table_filler *filler, char *key, char *label, double value)
{
    put_row(filler, (struct diff_row){key, label, .unit = UNIT_NUMBER},
            (struct estimate){value, UNKNOWN_NOISE});
}

static void put_time(const struct table_filler *filler, char *key, char *label, struct estimate time)
{
    put_row(filler, (struct diff_row){key, label, .unit = UNIT_TIME}, time);
}

static void put_rate(const struct table_filler *filler, char *label, double rate,
                     const struct batches *intervals)
{
    double margin = rate * rate * noise_of_mean(intervals).above / NS_PER_S;

    put_row(filler, (struct diff_row){"per_second", label, .unit = UNIT_NUMBER},
            (struct estimate){rate, {margin, margin}});
}

static struct estimate mean_of(const struct histogram *time, const struct batches *series)
{
    return time->count
               ? (struct estimate){histogram_mean(time), series ? noise_of_mean(series) : UNKNOWN_NOISE}
               : unknown;
}

static struct estimate percentile_of(const struct histogram *time, const struct batches *series,
                                     unsigned percent)
{
    return time->count
               ? (struct estimate){histogram_percentile(time, percent), noise_of_percentile(series, percent)}
               : unknown;
}

static void put_latency(const struct table_filler *filler, const struct histogram *time,
                        const struct batches *series)
{
    side_of(filler)->count = time->count;
    put_time(filler, "latency_p50_us", "latency p50", percentile_of(time, series, 50));
    put_time(filler, "latency_p99_us", "latency p99", percentile_of(time, series, 99));
    put_time(filler, "latency_us", "latency, mean", mean_of(time, series));
}

static void put_steps(const struct table_filler *filler, const struct model *model)
{
    array_for_each(step, &model->steps) {
        char *name = model_step_name(step), *label = format_text("%s %s", step->name ? "CPU" : "BPU", name);

        put_row(filler, (struct diff_row){name, label, UNIT_TIME, ROW_STEP, .occurrence = step->occurrence},
                mean_of(&step->time, NULL));
        free(name);
        free(label);
    }
}

static void fill_model(const struct table_filler *filler, const struct model *model)
{
    const struct model_counters *counters = &model->counters;
    const struct diff_input *input = filler->input;

    put_number(filler, "tasks", "tasks", counters->tasks);
    put_number(filler, "failed_percent", "without a result, %",
               percent_of(counters_failed(counters), counters->tasks));
    /* While the model was in use, so that a capture's idle start and end do not count. */
    put_rate(filler, "results a second, in use", model_rate_in_use(model),
             diff_model_series(input, model->name, SERIES_INTERVAL));
    put_latency(filler, &counters->latency, diff_model_series(input, model->name, SERIES_LATENCY));
    for (const enum part *part = parts_in_time; part < parts_in_time + PART_COUNT; part++) {
        char key[32], label[32];

        snprintf(key, sizeof(key), "%s_us", part_names[*part]);
        snprintf(label, sizeof(label), "%s", part_names[*part]);
        put_row(filler, (struct diff_row){key, label, UNIT_TIME, .role = ROW_PART},
                mean_of(&counters->parts[*part], diff_model_series(input, model->name, *part)));
    }
    put_time(filler, BETWEEN_KEY, "between tasks",
             mean_of(&model->between, diff_model_series(input, model->name, SERIES_BETWEEN)));
    put_steps(filler, model);
}

static void fill_pipeline(const struct table_filler *filler, const struct pipeline *pipeline)
{
    const struct diff_input *input = filler->input;
    bool sees_drops =
        pipeline->source != FRAME_FROM_LOOP && input->camera_gets_with_id >= input->camera_gets / 2;
    double dropped = sees_drops ? (double)pipeline_dropped(pipeline) : NAN;

    side_of(filler)->source = frame_source_names[pipeline->source];
    side_of(filler)->is_guessed = diff_latency_is_guessed(input, pipeline->name);
    put_number(filler, "count", "frames", pipeline->latency.count);
    put_number(filler, "dropped", "dropped", dropped);
    put_number(filler, "dropped_percent", "dropped, %", 100 * dropped / (dropped + pipeline->latency.count));
    put_rate(filler, "frames a second", pipeline_rate(pipeline),
             diff_pipeline_series(input, pipeline->name, SERIES_INTERVAL));
    put_latency(filler, &pipeline->latency, diff_pipeline_series(input, pipeline->name, SERIES_LATENCY));
    array_for_each(entry, &pipeline->stages) {
        const struct pipeline_stage *stage = *entry;
        char *name = copy_text(stage->name);

        put_row(filler,
                (struct diff_row){name, name, UNIT_TIME, ROW_STEP, .kind = stage_kind_names[stage->kind]},
                mean_of(&stage->time, diff_stage_series(input, pipeline->name, stage->kind, stage->name)));
        free(name);
    }
}

/* Frames that lack a stage spend no time in it, so a new stage can be the largest change. */
static void zero_missing_stages(struct diff_subject *subject)
{
    array_for_each(row, &subject->rows) {
        if (row->kind && subject->old.count && isnan(row->old.value))
            row->old = (struct estimate){0};
        if (row->kind && subject->new.count &&isnan(row->new.value))
            row->new = (struct estimate){0};
    }
}

static struct diff_subject *add_subject(struct comparison *comparison, enum subject_kind kind,
                                        const char *name, bool in_old, bool in_new)
{
    struct diff_subject *subject = array_append(&comparison->subjects);

    *subject = (struct diff_subject){kind, name, in_old, .in_new = in_new};
    return subject;
}

static void add_model(struct comparison *comparison, const struct model *old, const struct model *new)
{
    struct diff_subject *subject = add_subject(comparison, SUBJECT_MODEL, (old ? old : new)->name, old, new);

    if (new)
        fill_model(&(struct table_filler){subject, comparison->new, false}, new);
    if (old)
        fill_model(&(struct table_filler){subject, comparison->old, true}, old);
}

static void add_models(struct comparison *comparison)
{
    const struct report *old = comparison->old ? comparison->old->report : NULL,
                        *new = comparison->new->report;

    if (old) {
        report_for_each_model(model, old)
            add_model(comparison, model, models_find(&new->models, model->name));
    }
    report_for_each_model(model, new) {
        if (!old || !models_find(&old->models, model->name))
            add_model(comparison, NULL, model);
    }
}

static void add_pipeline(struct comparison *comparison, const struct pipeline *old,
                         const struct pipeline *new)
{
    struct diff_subject *subject =
        add_subject(comparison, SUBJECT_PIPELINE, (new ? new : old)->name, old, new);

    if (new)
        fill_pipeline(&(struct table_filler){subject, comparison->new, false}, new);
    if (old)
        fill_pipeline(&(struct table_filler){subject, comparison->old, true}, old);
    zero_missing_stages(subject);
}

/* A loop is named after its models, so the only pipelines of two files match whatever their names. */
static const struct pipeline *match_pipeline(const struct report *from, const struct pipeline *wanted,
                                             const struct report *in)
{
    report_for_each_pipeline(pipeline, in)
    {
        if (pipeline->name == wanted->name || (from->pipeline_count == 1 && in->pipeline_count == 1))
            return pipeline;
    }
    return NULL;
}

static void add_pipelines(struct comparison *comparison)
{
    const struct report *old = comparison->old ? comparison->old->report : NULL,
                        *new = comparison->new->report;

    if (old) {
        report_for_each_pipeline(pipeline, old)
            add_pipeline(comparison, pipeline, match_pipeline(old, pipeline, new));
    }
    report_for_each_pipeline(pipeline, new)
    {
        if (!old || !match_pipeline(new, pipeline, old))
            add_pipeline(comparison, NULL, pipeline);
    }
}

static void fill_capture(const struct table_filler *filler)
{
    put_time(filler, CPU_KEY, "CPU time a frame", diff_cpu_per_frame(filler->input));
    put_number(filler, "incidents", "incidents", incidents_count(&filler->input->report->detector.incidents));
}

void comparison_make(struct comparison *comparison, const struct diff_input *old,
                     const struct diff_input *new)
{
    *comparison = (struct comparison){.old = old, .new = new};
    add_pipelines(comparison);
    add_models(comparison);

    struct diff_subject *capture = add_subject(comparison, SUBJECT_CAPTURE, "The whole capture", old, true);
    fill_capture(&(struct table_filler){capture, new, false});
    if (old)
        fill_capture(&(struct table_filler){capture, old, true});
}

void comparison_free(struct comparison *comparison)
{
    array_for_each(subject, &comparison->subjects) {
        array_for_each(row, &subject->rows) {
            free(row->key);
            free(row->label);
        }
        free(subject->rows.items);
    }
    array_for_each(result, &comparison->results) {
        free(result->option);
        free(result->text);
    }
    array_for_each(note, &comparison->notes)
        free(*note);
    free(comparison->subjects.items);
    free(comparison->results.items);
    free(comparison->notes.items);
}

bool diff_has_pooled_models(const struct comparison *comparison)
{
    return (comparison->old && models_find(&comparison->old->report->models, OTHER_NAME)) ||
           models_find(&comparison->new->report->models, OTHER_NAME);
}

const struct diff_row *diff_find_row(const struct diff_subject *subject, const char *key)
{
    array_for_each(row, &subject->rows) {
        if (row->role != ROW_STEP && strcmp(row->key, key) == 0)
            return row;
    }
    return NULL;
}

const struct diff_row *diff_largest_change(const struct diff_subject *subject)
{
    const struct diff_row *largest = NULL, *between = diff_find_row(subject, BETWEEN_KEY);
    double most = 0;

    array_for_each(row, &subject->rows) {
        double change = fabs(row->new.value - row->old.value);

        if ((row->role == ROW_PART || row->kind || row == between) && change > most) {
            most = change;
            largest = row;
        }
    }
    return largest;
}

double diff_change_percent(const struct diff_row *row)
{
    return row->old.value == row->new.value ? 0 : 100 * (row->new.value - row->old.value) / row->old.value;
}

double diff_noise(const struct diff_row *row)
{
    double share = strcmp(row->key, CPU_KEY) == 0 ? LEAST_CPU_NOISE_SHARE : LEAST_NOISE_SHARE;
    double of_runs = hypot(share * row->old.value, row->unit == UNIT_TIME ? LEAST_NOISE_NS : 0);
    const struct estimate *lower = row->old.value <= row->new.value ? &row->old : &row->new;
    const struct estimate *higher = lower == &row->old ? &row->new : &row->old;

    double noise = hypot(hypot(lower->noise.above, higher->noise.below), of_runs);

    /* A run that never settles, as when a queue fills, would otherwise explain any change away. */
    return noise > MAX(row->old.value, row->unit == UNIT_TIME ? NS_PER_MS : 0) ? NAN : noise;
}

bool diff_is_within_noise(const struct diff_row *row)
{
    return fabs(row->new.value - row->old.value) <= diff_noise(row);
}
