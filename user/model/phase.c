#include "model/phase.h"

#include <string.h>

const struct phase_words phase_words[PHASE_COUNT] = {
    [PHASE_BETWEEN] = {"between", "between tasks"},
    [PHASE_OPERATOR] = {"cpu", "in CPU operators"},
    [PHASE_SLOW_TASK] = {"slow", "during slow tasks"},
};

enum phase phase_named(const char *option)
{
    enum phase phase = 0;

    while (phase < PHASE_COUNT && strcmp(phase_words[phase].option, option) != 0)
        phase++;
    return phase;
}
