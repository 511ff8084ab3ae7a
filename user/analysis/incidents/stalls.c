#include "analysis/incidents/stalls.h"

#include <string.h>

#include "lib/base/names.h"

#define STALL_LIMIT INCIDENT_LIMIT

enum stall_key {
    KEY_WHERE,
    KEY_PROCESS,
    KEY_LENGTH,
    KEY_AGE, /* from the stall's start to the instant */
};

static const struct argument keys[STALL_ARGUMENT_COUNT] = {
    [KEY_WHERE] = {"where", ARGUMENT_TEXT, .text = NULL},
    [KEY_PROCESS] = {"process", ARGUMENT_INTEGER, .number = 0},
    [KEY_LENGTH] = {"stall_us", ARGUMENT_TIME, .number = 0},
    [KEY_AGE] = {"stall_age_us", ARGUMENT_TIME, .number = 0},
};

void stall_write_arguments(const struct recorded_stall *stall, uint64_t time,
                           struct argument arguments[STALL_ARGUMENT_COUNT])
{
    memcpy(arguments, keys, sizeof(keys));
    arguments[KEY_WHERE].text = stall->where;
    arguments[KEY_PROCESS].number = stall->pid;
    arguments[KEY_LENGTH].number = span_length(stall->span);
    arguments[KEY_AGE].number = elapsed(stall->span.from, time);
}

static struct argument argument_of(const struct annotation *instant, enum stall_key key)
{
    for (size_t i = 0; i < instant->argument_count; i++) {
        if (instant->arguments[i].type == keys[key].type &&
            strcmp(instant->arguments[i].key, keys[key].key) == 0)
            return instant->arguments[i];
    }
    return keys[key];
}

void stalls_take(stall_list *stalls, const struct annotation *instant)
{
    const char *where = instant->category == CATEGORY_INCIDENT ? argument_of(instant, KEY_WHERE).text : NULL;

    if (!where || stalls->count == STALL_LIMIT)
        return;

    uint64_t from = elapsed(argument_of(instant, KEY_AGE).number, instant->begin);
    *array_append(stalls) =
        (struct recorded_stall){.pid = argument_of(instant, KEY_PROCESS).number,
                                .span = {from, from + argument_of(instant, KEY_LENGTH).number},
                                .where = name_from(where)};
}

/* The other causes are in the runtime or on the BPU, whatever a thread did meanwhile. */
static bool may_be_caused_by(const struct anomaly *culprit, const struct recorded_stall *stall)
{
    return culprit->cause == CAUSE_FRAME ||
           ((culprit->cause == CAUSE_GAP || culprit->cause == CAUSE_PICKUP) &&
            culprit->task.pid == stall->pid);
}

void stalls_place(stall_list *stalls, struct incidents *incidents)
{
    array_for_each(stall, stalls) {
        uint64_t most = span_length(stall->span) / 2;
        struct incident *best = NULL;

        array_for_each(incident, &incidents->kept) {
            uint64_t overlap = span_overlap((*incident)->extent, stall->span);

            if (!stall->is_placed && overlap > most && !(*incident)->where &&
                may_be_caused_by(&(*incident)->culprit, stall)) {
                most = overlap;
                best = *incident;
            }
        }
        if (best)
            best->where = stall->where;
        stall->is_placed |= best != NULL;
    }
}
