/* What changed between two captures, as tables of figures; and gates, which are limits on those figures. */
#pragma once

#include "analysis/diff/input.h"

#define BETWEEN_KEY "between_us"
#define CPU_KEY "cpu_per_frame_us"

enum diff_unit {
    UNIT_NUMBER,
    UNIT_TIME, /* nanoseconds */
};

struct diff_row {
    char *key, *label; /* for JSON and gates; for people */
    enum diff_unit unit;
    enum {
        ROW_FIGURE,
        ROW_PART, /* of the latency above it */
        ROW_STEP, /* a model's step, or a frame's stage */
    } role;
    const char *kind;    /* of a stage */
    unsigned occurrence; /* of a step */
    struct estimate old, new;
};

enum subject_kind {
    SUBJECT_CAPTURE,
    SUBJECT_PIPELINE,
    SUBJECT_MODEL,
};

/* One table. */
struct diff_subject {
    enum subject_kind kind;
    const char *name;
    bool in_old, in_new;
    struct diff_side {
        uint64_t count;     /* of tasks or frames with a result */
        const char *source; /* of a pipeline's frames */
        bool is_guessed;    /* their latency */
    } old, new;
    ARRAY(struct diff_row) rows;
};

struct comparison {
    const struct diff_input *old, *new; /* `old` is NULL if one file is checked alone */
    ARRAY(struct diff_subject) subjects;

    /* gates.h fills these in. */
    ARRAY(struct gate_result) results;
    sentence_list notes;
};

enum gate_status {
    GATE_PASSED,
    GATE_FAILED,
    GATE_UNMEASURED, /* this fails too */
};

struct gate_result {
    char *option; /* such as "--gate p99=20ms" */
    const char *subject;
    enum gate_status status;
    char *text;
};

void comparison_make(struct comparison *comparison, const struct diff_input *old,
                     const struct diff_input *new);
void comparison_free(struct comparison *comparison);
/* Whether some models were past MODEL_LIMIT, and are compared as one. */
bool diff_has_pooled_models(const struct comparison *comparison);

/* Of the figures and parts. NULL if there is none. */
const struct diff_row *diff_find_row(const struct diff_subject *subject, const char *key);
/*
 * The stage whose mean moved most; or, of a model, the part or the time between tasks. NULL if none moved.
 */
const struct diff_row *diff_largest_change(const struct diff_subject *subject);

/* Not finite if either is unknown, or if it grew from nothing. */
double diff_change_percent(const struct diff_row *row);
/* How large a change can be by chance, in the row's unit. NAN if unknown. */
double diff_noise(const struct diff_row *row);
bool diff_is_within_noise(const struct diff_row *row);

/* The words that the text and the HTML share. The caller frees the first two. */
char *diff_heading(const struct comparison *comparison, const struct diff_subject *subject);
char *diff_summary(const struct diff_input *input);
struct short_text diff_format_value(const struct diff_row *row, double value);
struct short_text diff_format_change(const struct diff_row *row);
struct short_text diff_format_noise(const struct diff_row *row);
bool diff_row_is_shown(const struct diff_row *row);
bool diff_subject_is_shown(const struct diff_subject *subject);
extern const char *const gate_status_names[GATE_UNMEASURED + 1];

void diff_print_text(const struct comparison *comparison, FILE *to);
void diff_print_json(const struct comparison *comparison, FILE *to);
