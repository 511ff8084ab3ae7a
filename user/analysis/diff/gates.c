#include "analysis/diff/gates.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

#define LEAST_VALUES LEAST_NOISE_VALUES
/* With fewer, the 99th percentile is just the largest value. */
#define LEAST_FOR_P99 100
/* A count from a much shorter capture would pass only because it is shorter. */
#define LEAST_LENGTH_SHARE 0.8

struct gate_figure {
    const char *name;
    enum subject_kind subject;
    const char *key, *words;
    enum {
        FIGURE_TIME,
        FIGURE_RATE, /* the one kind of which more is better */
        FIGURE_COUNT,
        FIGURE_SHARE,
    } kind;
    uint64_t least_values;
};

static const struct gate_figure figures[] = {
    {"p50", SUBJECT_MODEL, "latency_p50_us", "median latency", FIGURE_TIME, LEAST_VALUES},
    {"p99", SUBJECT_MODEL, "latency_p99_us", "p99 latency", FIGURE_TIME, LEAST_FOR_P99},
    {"rate", SUBJECT_MODEL, "per_second", "rate", FIGURE_RATE, LEAST_VALUES},
    {"failed-percent", SUBJECT_MODEL, "failed_percent", "percentage of failed tasks", FIGURE_SHARE,
     LEAST_VALUES},
    {"frame-p50", SUBJECT_PIPELINE, "latency_p50_us", "median frame latency", FIGURE_TIME, LEAST_VALUES},
    {"frame-p99", SUBJECT_PIPELINE, "latency_p99_us", "p99 frame latency", FIGURE_TIME, LEAST_FOR_P99},
    {"frame-rate", SUBJECT_PIPELINE, "per_second", "frame rate", FIGURE_RATE, LEAST_VALUES},
    {"dropped", SUBJECT_PIPELINE, "dropped", "number of dropped frames", FIGURE_COUNT, LEAST_VALUES},
    {"dropped-percent", SUBJECT_PIPELINE, "dropped_percent", "percentage of dropped frames", FIGURE_SHARE,
     LEAST_VALUES},
    {"frame-cpu", SUBJECT_CAPTURE, CPU_KEY, "CPU time a frame", FIGURE_TIME, LEAST_VALUES},
    {"incidents", SUBJECT_CAPTURE, "incidents", "number of incidents", FIGURE_COUNT, LEAST_VALUES},
};

static const struct gate_figure *find_figure(const char *name, size_t length)
{
    for (const struct gate_figure *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        if (strlen(figure->name) == length && memcmp(figure->name, name, length) == 0)
            return figure;
    }
    return NULL;
}

static const char *parse_limit(struct gate *gate, const char *text)
{
    bool is_rate = gate->figure->kind == FIGURE_RATE, is_change = *text == '+' || *text == '-';
    const char *number = text + is_change;
    char *unit;
    uint64_t ns;

    if (is_change && (*text == '-') != is_rate)
        return is_rate ? "a rate gets worse by falling, so write its change as in -10%"
                       : "this figure gets worse by growing, so write its change as in +10%";
    gate->limit = strtod(number, &unit);
    if (unit == number || unit != number + strspn(number, "0123456789.") || !isfinite(gate->limit))
        return "the limit must be a value such as 20ms or 0, or a change such as +10%";
    gate->kind = !is_change ? GATE_ON_VALUE : strcmp(unit, "%") == 0 ? GATE_ON_PERCENT : GATE_ON_CHANGE;
    if (*unit == '%' && gate->figure->kind == FIGURE_SHARE)
        return "this figure is a percentage already, so write its limit without %";
    if (gate->kind == GATE_ON_PERCENT)
        return NULL;
    if (*unit == '%')
        return "a percentage is a change, so it needs a sign, as in +10%";
    if (gate->figure->kind != FIGURE_TIME)
        return *unit ? "this figure takes a number without a unit" : NULL;
    /* Elsewhere a bare number is seconds, but p99=20 would then pass for ever. */
    if (!*unit || !parse_duration(number, &ns))
        return "a time needs its unit, as in 20ms";
    gate->limit = ns;
    return NULL;
}

const char *gate_parse(struct gate *gate, const char *text)
{
    const char *equals = strrchr(text, '=');

    if (!equals)
        return "a gate is FIGURE=LIMIT, as in p99=20ms or p99=+10%";

    const char *colon = memrchr(text, ':', equals - text), *figure = colon ? colon + 1 : text;
    *gate = (struct gate){text, colon ? colon - text : 0, .figure = find_figure(figure, equals - figure)};
    if (!gate->figure)
        return "there is no such figure";
    if (colon && (colon == text || gate->figure->subject == SUBJECT_CAPTURE))
        return colon == text ? "the name before the colon is empty"
                             : "this figure is of the whole capture, so it takes no name";
    return parse_limit(gate, equals + 1);
}

/* These two take `text`. */
static void add_result(struct comparison *comparison, const char *option, const struct diff_subject *subject,
                       enum gate_status status, char *text)
{
    *array_append(&comparison->results) = (struct gate_result){
        copy_text(option), subject && subject->kind != SUBJECT_CAPTURE ? subject->name : NULL, status, text};
}

static void add_note(struct comparison *comparison, char *text)
{
    array_for_each(note, &comparison->notes) {
        if (strcmp(*note, text) == 0) {
            free(text);
            return;
        }
    }
    *array_append(&comparison->notes) = text;
}

static const char *file_words(const struct comparison *comparison, bool is_old)
{
    return is_old ? "the old file" : comparison->old ? "the new file" : "the file";
}

static uint64_t count_values(const struct diff_input *input, const struct gate_figure *figure,
                             uint64_t of_subject)
{
    if (figure->subject != SUBJECT_CAPTURE)
        return of_subject;
    return strcmp(figure->key, CPU_KEY) == 0 ? input->frames : MAX(input->frames, input->report->tasks);
}

/* Why one file does not give the figure; NULL if it does. */
static char *find_gap(const struct comparison *comparison, const struct gate_figure *figure,
                      const struct diff_subject *subject, bool is_old)
{
    const struct diff_input *input = is_old ? comparison->old : comparison->new;
    const struct diff_row *row = diff_find_row(subject, figure->key);
    const char *file = file_words(comparison, is_old);
    bool is_cpu = strcmp(figure->key, CPU_KEY) == 0, of_frames = is_cpu || subject->kind == SUBJECT_PIPELINE;
    uint64_t values = count_values(input, figure, is_old ? subject->old.count : subject->new.count);

    if (input->report->lost_events)
        return format_text("events were lost in %s. Capture with a larger --buffer", file);
    if (input->report->missed_processes)
        return format_text("%s misses processes that could not be traced", file);
    if (values < figure->least_values)
        return format_text(
            "%s has %s, and this needs %s", file,
            format_counted(values, of_frames ? "frame" : "result", of_frames ? "frames" : "results").text,
            format_count(figure->least_values).text);
    if (figure->kind == FIGURE_TIME && (is_old ? subject->old : subject->new).is_guessed)
        return format_text("frames in %s wait in a queue whose order is not seen. Add marks to the program",
                           file);
    if (row && !isnan((is_old ? row->old : row->new).value))
        return NULL;
    if (is_cpu)
        return format_text("%s lacks thread states. They need threads that last, and --thread-states always",
                           file);
    return format_text("%s lacks the camera's frame ids, which show drops", file);
}

static char *find_obstacle(const struct comparison *comparison, const struct gate *gate,
                           const struct diff_subject *subject)
{
    char *gap = find_gap(comparison, gate->figure, subject, false);

    if (gap || gate->kind == GATE_ON_VALUE || (gap = find_gap(comparison, gate->figure, subject, true)))
        return gap;
    if (subject->old.source != subject->new.source)
        return format_text("the frames' source is %s in the old file and %s in the new one",
                           subject->old.source, subject->new.source);

    uint64_t old_ns = comparison->old->report->length_ns, new_ns = comparison->new->report->length_ns;
    if (gate->figure->kind == FIGURE_COUNT && new_ns < LEAST_LENGTH_SHARE * old_ns)
        return format_text("the new capture is much shorter than the old one, %s against %s",
                           format_time(new_ns).text, format_time(old_ns).text);
    return NULL;
}

/* How far the figure is on the bad side of its limit, in the row's unit. */
static double excess_of(const struct gate *gate, const struct diff_row *row)
{
    double worse = gate->figure->kind == FIGURE_RATE ? -1 : 1;

    if (gate->kind == GATE_ON_VALUE)
        return worse * (row->new.value - gate->limit);
    return worse * (row->new.value - row->old.value) -
           (gate->kind == GATE_ON_PERCENT ? gate->limit * row->old.value / 100 : gate->limit);
}

static void describe(char **text, const struct gate *gate, const struct diff_row *row)
{
    if (gate->kind == GATE_ON_VALUE) {
        text_append(text, " is %s", diff_format_value(row, row->new.value).text);
        return;
    }
    text_append(text, " went from %s to %s", diff_format_value(row, row->old.value).text,
                diff_format_value(row, row->new.value).text);
    if (isfinite(diff_change_percent(row)))
        text_append(text, ", %s", diff_format_change(row).text);
}

/* Noise never changes a result, but the reader must know when another run may end the other way. */
static void note_noise(struct comparison *comparison, const struct gate *gate, const struct diff_row *row,
                       const char *figure_words)
{
    double noise = gate->kind != GATE_ON_VALUE    ? diff_noise(row)
                   : row->new.value > gate->limit ? row->new.noise.below
                                                  : row->new.noise.above;

    if (isnan(noise) && row->unit == UNIT_TIME)
        add_note(comparison,
                 format_text("%s has no known noise: its values are too few, or not steady.", figure_words));
    if (fabs(excess_of(gate, row)) < noise)
        add_note(comparison,
                 format_text("%s is closer to its limit than the noise of %s%s, so another run may end the "
                             "other way. Capture for longer, or allow more.",
                             figure_words, diff_format_value(row, noise).text,
                             gate->figure->kind == FIGURE_RATE ? "/s" : ""));
}

static void note_blind_spots(struct comparison *comparison, const struct gate_figure *figure,
                             const struct diff_subject *subject)
{
    const char *note = NULL;

    if (strcmp(figure->key, CPU_KEY) == 0)
        note = "the CPU time counts only threads that call a traced library, or that work for the runtime.";
    else if (text_starts_with(figure->key, "dropped") && !comparison->new->camera_gets)
        note = "no camera was traced, so only frames that the program got can count as dropped.";
    else if (figure->kind == FIGURE_TIME && subject->new.source == frame_source_names[FRAME_FROM_LOOP])
        note = "frames were found from tasks alone, so their latency leaves out the camera and any queue.";
    if (note)
        add_note(comparison, copy_text(note));
}

static char *name_figure(const struct gate_figure *figure, const struct diff_subject *subject)
{
    return subject->kind == SUBJECT_CAPTURE ? format_text("the %s", figure->words)
                                            : format_text("%s: its %s", subject->name, figure->words);
}

static void check_subject(struct comparison *comparison, const struct gate *gate, const char *option,
                          const struct diff_subject *subject)
{
    const struct diff_row *row = diff_find_row(subject, gate->figure->key);
    char *text = name_figure(gate->figure, subject), *obstacle = find_obstacle(comparison, gate, subject);

    if (obstacle || !row) {
        text_append(&text, " cannot be checked: %s", obstacle ? obstacle : "it is not known");
        add_result(comparison, option, subject, GATE_UNMEASURED, text);
        free(obstacle);
        return;
    }
    note_noise(comparison, gate, row, text);
    note_blind_spots(comparison, gate->figure, subject);
    describe(&text, gate, row);
    add_result(comparison, option, subject, excess_of(gate, row) > 0 ? GATE_FAILED : GATE_PASSED, text);
}

static bool applies_to(const struct gate *gate, const struct diff_subject *subject)
{
    return subject->kind == gate->figure->subject &&
           (!gate->name_length || (strlen(subject->name) == gate->name_length &&
                                   memcmp(subject->name, gate->text, gate->name_length) == 0));
}

void gate_check(struct comparison *comparison, const struct gate *gate)
{
    char *option = format_text("--gate %s", gate->text);
    size_t before = comparison->results.count;

    array_for_each(subject, &comparison->subjects) {
        if (applies_to(gate, subject))
            check_subject(comparison, gate, option, subject);
    }
    if (comparison->results.count == before)
        add_result(comparison, option, NULL, GATE_UNMEASURED,
                   format_text("the %s cannot be checked: there are no %s%s%.*s", gate->figure->words,
                               gate->figure->subject == SUBJECT_MODEL ? "tasks" : "frames",
                               gate->name_length ? " of " : "", (int)gate->name_length, gate->text));
    free(option);
}

/* It never failed for doubtful data, and scripts rely on that. So doubts are only notes. */
static void check_worsening(struct comparison *comparison, const struct gate *gate, const char *option,
                            const struct diff_subject *subject)
{
    const struct diff_row *row = diff_find_row(subject, gate->figure->key);
    bool is_rate = gate->figure->kind == FIGURE_RATE;
    double percent = (is_rate ? -1 : 1) * diff_change_percent(row);
    char *text = name_figure(gate->figure, subject);

    note_noise(comparison, gate, row, text);
    if (percent > gate->limit)
        text_append(&text, " %s by %.1f%%", is_rate ? "fell" : "grew", percent);
    else
        describe(&text, gate, row);
    add_result(comparison, option, subject, percent > gate->limit ? GATE_FAILED : GATE_PASSED, text);
}

void gate_check_fail_above(struct comparison *comparison, double percent)
{
    const struct gate latency = {.figure = find_figure("p50", 3), .kind = GATE_ON_PERCENT, .limit = percent};
    const struct gate rate = {.figure = find_figure("rate", 4), .kind = GATE_ON_PERCENT, .limit = percent};
    char *option = format_text("--fail-above %g", percent);

    array_for_each(subject, &comparison->subjects) {
        if (subject->kind != SUBJECT_MODEL || !subject->old.count)
            continue;
        if (!subject->new.count) {
            add_result(comparison, option, subject, GATE_FAILED,
                       format_text("%s has no results any more", subject->name));
            continue;
        }

        char *doubt = find_obstacle(comparison, &latency, subject);
        if (doubt)
            add_note(comparison, format_text("--fail-above is not reliable here: %s.", doubt));
        free(doubt);
        check_worsening(comparison, &latency, option, subject);
        check_worsening(comparison, &rate, option, subject);
    }
    free(option);
}
