#include "analysis/incidents/allocations.h"

#include "analysis/stats/memory.h"
#include "lib/base/names.h"
#include "lib/base/units.h"

#define QUIET_NS NS_PER_S
/* So that those who watch live hear of failures that never stop. */
#define LONGEST_RUN_NS (10 * NS_PER_S)
/* The joiner holds stages back, but not ticks. */
#define STAGE_DELAY_NS NS_PER_S

static struct model shared_memory = {.name = SHARED_MEMORY_NAME};

bool is_failed_allocation(const struct anomaly *anomaly)
{
    return anomaly->task.model == &shared_memory;
}

static void end_run(struct failed_allocations *run, struct incidents *incidents)
{
    if (run->first.task.model)
        incidents_add_alone(incidents, &run->first, run->repeats, run->last_at);
    *run = (struct failed_allocations){0};
}

static void end_run_if_over(struct failed_allocations *run, struct incidents *incidents, uint64_t now)
{
    if (elapsed(run->last_at, now) > QUIET_NS || elapsed(run->first.time, now) > LONGEST_RUN_NS)
        end_run(run, incidents);
}

static void take_failure(struct failed_allocations *run, struct incidents *incidents,
                         const struct stage *stage)
{
    struct span span = {stage->begin, stage->end};

    end_run_if_over(run, incidents, stage->begin);
    if (run->first.task.model && run->first.task.pid == stage->track.pid) {
        run->repeats++;
    } else {
        end_run(run, incidents);
        run->first = (struct anomaly){.task = {&shared_memory, name_from(stage->error), NO_TASK, .span = span,
                                               .pid = stage->track.pid, .thread = stage->track.thread,
                                               .outcome = OUTCOME_FAILED},
                                      .cause = CAUSE_ERROR,
                                      .window = span,
                                      .time = stage->begin,
                                      .value_ns = span_length(span),
                                      .core = NO_CORE,
                                      .operator_name = name_from(stage->caller ?: UNKNOWN_CALLER),
                                      .bytes = stage->bytes};
    }
    run->last_at = stage->end;
}

void failed_allocations_take(struct failed_allocations *run, struct incidents *incidents,
                             const struct item *item)
{
    struct stage stage;

    if (memory_read_failure(&stage, item))
        take_failure(run, incidents, &stage);
    else if (item->kind == ITEM_TICK && run->first.task.model)
        end_run_if_over(run, incidents, elapsed(STAGE_DELAY_NS, item->tick));
    else if (item->kind == ITEM_END)
        end_run(run, incidents);
}

char *failed_allocation_text(const struct incident *incident)
{
    const struct anomaly *anomaly = &incident->culprit;
    char *text = format_text("%s could not allocate ", anomaly->operator_name);

    if (anomaly->bytes)
        text_append(&text, "%s of ", format_size(anomaly->bytes).text);
    text_append(&text, "shared memory: %s", anomaly->task.status);
    if (incident->repeats)
        text_append(&text, "; %s failed in the next %s",
                    format_counted(incident->repeats, "more allocation", "more allocations").text,
                    format_time(span_length(incident->extent)).text);
    return text;
}
