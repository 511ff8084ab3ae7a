/* What changed between two reports, for each model and part. */
#pragma once

#include "analysis/report/state.h"

struct comparison {
    const struct report *old, *new;
    bool has_gate;
    double gate_percent;
};

/*
 * Call these before a report reads its file. A report names at most MODEL_LIMIT models, and a model that had
 * a name on one side and none on the other would seem to be gone, or new.
 */
void diff_prepare_old(struct report *old);
void diff_prepare_new(struct report *new, const struct report *old);
/* Whether some models were past that limit, and are compared as one. */
bool diff_has_pooled_models(const struct comparison *comparison);

void diff_print_text(const struct comparison *comparison, FILE *to);
void diff_print_json(const struct comparison *comparison, FILE *to);

/* A sentence for each way in which the gate fails. */
sentence_list diff_failures(const struct comparison *comparison);
