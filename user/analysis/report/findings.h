/* What limits a model's rate, in plain words, and what in a report is a guess. */
#pragma once

#include "analysis/report/state.h"

enum bottleneck {
    LIMIT_APPLICATION,
    LIMIT_BPU,
    LIMIT_CPU_OPERATORS,
    LIMIT_RUNTIME,
    LIMIT_COUNT
};

extern const char *const limit_names[LIMIT_COUNT];

struct finding {
    enum bottleneck limit;
    double reachable_rate; /* tasks a second, without that limit; 0 if unknown */
    char *text, *next;
};

/* False if too few of the model's tasks had a result. */
bool finding_make(struct finding *finding, const struct report *report, const struct model *model);
void finding_free(struct finding *finding);

/* Sentences on what was guessed or not seen. */
sentence_list report_notes(const struct report *report);
