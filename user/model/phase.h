/* What a thread was busy with, as far as tasks go. */
#pragma once

/* Archives and traces hold these numbers. */
enum phase {
    PHASE_BETWEEN,
    PHASE_OPERATOR,
    PHASE_SLOW_TASK,
    PHASE_COUNT
};

struct phase_words {
    const char *option; /* for --during */
    const char *title;
};

extern const struct phase_words phase_words[PHASE_COUNT];
/* By its `option`; PHASE_COUNT if there is none. */
enum phase phase_named(const char *option);
