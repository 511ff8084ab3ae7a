/* Gates: limits on the figures of a comparison, for CI. */
#pragma once

#include "analysis/diff/diff.h"

/* [NAME:]FIGURE=LIMIT */
struct gate {
    const char *text;   /* as it was given */
    size_t name_length; /* of the model or pipeline with which `text` starts; 0 is all */
    const struct gate_figure *figure;
    enum {
        GATE_ON_VALUE,   /* 20ms */
        GATE_ON_CHANGE,  /* +2ms */
        GATE_ON_PERCENT, /* +10% */
    } kind;
    double limit; /* without its sign */
};

/* Returns NULL, or what is wrong. The gate points into `text`. */
const char *gate_parse(struct gate *gate, const char *text);

/* These add to the comparison's `results` and `notes`. A gate on a change needs an old file. */
void gate_check(struct comparison *comparison, const struct gate *gate);
void gate_check_fail_above(struct comparison *comparison, double percent);
