/* A comparison as text and as JSON. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/diff/diff.h"
#include "lib/base/columns.h"

#define NAME_WIDTH 28

const char *const gate_status_names[] = {
    [GATE_PASSED] = "passed",
    [GATE_FAILED] = "failed",
    [GATE_UNMEASURED] = "unmeasured",
};

static bool is_between(const struct diff_row *row)
{
    return row->role == ROW_FIGURE && strcmp(row->key, BETWEEN_KEY) == 0;
}

char *diff_heading(const struct comparison *comparison, const struct diff_subject *subject)
{
    const struct diff_row *largest = diff_largest_change(subject);
    char *heading = format_text("%s%s", subject->kind == SUBJECT_PIPELINE ? "Frames of " : "", subject->name);

    if (comparison->old && subject->in_old != subject->in_new)
        text_append(&heading, ": only in the %s file", subject->in_old ? "old" : "new");
    else if (largest)
        text_append(&heading, ": %s changed most, from %s to %s%s",
                    is_between(largest) ? "the time between tasks" : largest->label,
                    format_time(largest->old.value).text, format_time(largest->new.value).text,
                    diff_is_within_noise(largest) ? ". That is within the noise" : "");
    if (subject->old.is_guessed || subject->new.is_guessed)
        text_append(&heading, ". A wait in a queue is not seen, so the latency may be longer");
    if (subject->old.source && subject->new.source && subject->old.source != subject->new.source)
        text_append(&heading, ". The source changed from %s to %s, so frames start at another point",
                    subject->old.source, subject->new.source);
    return heading;
}

char *diff_summary(const struct diff_input *input)
{
    const struct report *report = input->report;

    return format_text(
        "%s, %s, %s", format_time(report->length_ns).text,
        format_counted(report->tasks, "task", "tasks").text,
        format_counted(incidents_count(&report->detector.incidents), "incident", "incidents").text);
}

struct short_text diff_format_value(const struct diff_row *row, double value)
{
    if (isnan(value))
        return (struct short_text){"-"};
    if (row->unit == UNIT_TIME)
        return format_time(value);
    return value == floor(value) ? format_count(value) : format_figure(value);
}

struct short_text diff_format_change(const struct diff_row *row)
{
    struct short_text change = {""};
    double percent = diff_change_percent(row);

    if (isfinite(percent))
        snprintf(change.text, sizeof(change.text), "%+.*f%%", fabs(percent) < 1000, percent);
    return change;
}

struct short_text diff_format_noise(const struct diff_row *row)
{
    struct short_text noise = {""};
    double percent = 100 * diff_noise(row) / row->old.value;

    if (isfinite(percent))
        snprintf(noise.text, sizeof(noise.text), "%.*f%%", percent < 100, percent);
    return noise;
}

bool diff_row_is_shown(const struct diff_row *row)
{
    return row->old.value > 0 || row->new.value > 0;
}

static void print_row(const struct comparison *comparison, const struct diff_row *row, FILE *to)
{
    int indent = row->role == ROW_PART || row->kind ? 2 : 0;

    fprintf(to, "  %*s", indent, "");
    print_cell(to, row->label, NAME_WIDTH - indent);
    if (comparison->old)
        fprintf(to, " %10s", diff_format_value(row, row->old.value).text);
    fprintf(to, " %10s", diff_format_value(row, row->new.value).text);
    if (*diff_format_change(row).text)
        fprintf(to, " %9s", diff_format_change(row).text);
    if (*diff_format_noise(row).text)
        fprintf(to, " %7s%s", diff_format_noise(row).text, diff_is_within_noise(row) ? " within" : "");
    fputc('\n', to);
}

static void print_subject(const struct comparison *comparison, const struct diff_subject *subject, FILE *to)
{
    char *heading = diff_heading(comparison, subject);

    fputc('\n', to);
    print_folded(to, heading, 0, 2);
    free(heading);
    if (comparison->old && subject->in_old != subject->in_new)
        return;
    if (comparison->old)
        fprintf(to, "  %*s %10s %10s %9s %7s\n", NAME_WIDTH, "", "old", "new", "change", "noise");
    array_for_each(row, &subject->rows) {
        if (diff_row_is_shown(row))
            print_row(comparison, row, to);
    }
}

bool diff_subject_is_shown(const struct diff_subject *subject)
{
    array_for_each(row, &subject->rows) {
        if (diff_row_is_shown(row))
            return true;
    }
    return false;
}

void diff_print_text(const struct comparison *comparison, FILE *to)
{
    bool has_passed = false;

    if (comparison->old)
        print_and_free(to, "old: ", diff_summary(comparison->old));
    print_and_free(to, comparison->old ? "new: " : "", diff_summary(comparison->new));
    array_for_each(subject, &comparison->subjects) {
        if (diff_subject_is_shown(subject))
            print_subject(comparison, subject, to);
    }
    /* The command says the others on standard error. */
    array_for_each(result, &comparison->results) {
        if (result->status != GATE_PASSED)
            continue;
        fputs(has_passed ? "" : "\n", to);
        print_and_free(to, "Passed: ", format_text("%s (%s).", result->text, result->option));
        has_passed = true;
    }
}

static void add_figures(struct json_writer *json, const struct diff_row *row)
{
    double unit = row->unit == UNIT_TIME ? NS_PER_US : 1;

    json_number(json, "old", row->old.value / unit);
    json_number(json, "new", row->new.value / unit);
    json_number(json, "change_percent", diff_change_percent(row));
    json_close(json, '}');
}

static void add_steps(struct json_writer *json, const struct diff_subject *subject)
{
    json_open(json, subject->kind == SUBJECT_MODEL ? "steps" : "stages", '[');
    array_for_each(row, &subject->rows) {
        if (row->role != ROW_STEP)
            continue;
        json_open(json, NULL, '{');
        json_text(json, "name", row->key);
        json_text(json, "kind", row->kind);
        if (row->kind)
            json_number(json, "noise_percent", 100 * diff_noise(row) / row->old.value);
        add_figures(json, row);
    }
    json_close(json, ']');
}

/* The noise stands apart from the figures, whose members scripts may compare whole. */
static void add_rows(struct json_writer *json, const struct diff_subject *subject)
{
    array_for_each(row, &subject->rows) {
        if (row->role != ROW_STEP) {
            json_open(json, row->key, '{');
            add_figures(json, row);
        }
    }
    json_open(json, "noise_percent", '{');
    array_for_each(row, &subject->rows) {
        if (row->role != ROW_STEP)
            json_number(json, row->key, 100 * diff_noise(row) / row->old.value);
    }
    json_close(json, '}');
    json_open(json, "within_noise", '[');
    array_for_each(row, &subject->rows) {
        if (row->role != ROW_STEP && diff_is_within_noise(row))
            json_text(json, NULL, row->key);
    }
    json_close(json, ']');
}

static void add_subject(struct json_writer *json, const struct comparison *comparison,
                        const struct diff_subject *subject)
{
    const struct diff_row *largest = diff_largest_change(subject);

    json_open(json, NULL, '{');
    json_text(json, "name", subject->name);
    if (comparison->old && subject->in_old != subject->in_new) {
        json_text(json, "only_in", subject->in_old ? "old" : "new");
    } else {
        if (largest)
            json_text(json, "changed_most", is_between(largest) ? "between" : largest->label);
        add_rows(json, subject);
        add_steps(json, subject);
    }
    json_close(json, '}');
}

static void add_subjects(struct json_writer *json, const char *key, const struct comparison *comparison,
                         enum subject_kind kind)
{
    json_open(json, key, '[');
    array_for_each(subject, &comparison->subjects) {
        if (subject->kind == kind)
            add_subject(json, comparison, subject);
    }
    json_close(json, ']');
}

static void add_gates(struct json_writer *json, const struct comparison *comparison)
{
    json_open(json, "gates", '[');
    array_for_each(result, &comparison->results) {
        json_open(json, NULL, '{');
        json_text(json, "option", result->option);
        json_text(json, "name", result->subject);
        json_text(json, "status", gate_status_names[result->status]);
        json_text(json, "text", result->text);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "failures", '[');
    array_for_each(result, &comparison->results) {
        if (result->status != GATE_PASSED)
            json_text(json, NULL, result->text);
    }
    json_close(json, ']');
}

void diff_print_json(const struct comparison *comparison, FILE *to)
{
    struct json_writer *json = &(struct json_writer){.to = to, .folded_levels = 3};

    json_open(json, NULL, '{');
    add_subjects(json, "models", comparison, SUBJECT_MODEL);
    add_subjects(json, "frames", comparison, SUBJECT_PIPELINE);
    array_for_each(subject, &comparison->subjects) {
        if (subject->kind != SUBJECT_CAPTURE)
            continue;
        json_open(json, "capture", '{');
        add_rows(json, subject);
        json_close(json, '}');
    }
    add_gates(json, comparison);
    json_open(json, "notes", '[');
    array_for_each(note, &comparison->notes)
        json_text(json, NULL, *note);
    json_close(json, ']');
    json_close(json, '}');
}
