#include "analysis/report/findings.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/report/steady.h"
#include "lib/base/units.h"

#define LEAST_TASKS 2
#define SATURATED 0.85
#define APPLICATION_SHARE 0.2
#define OPERATORS_ALWAYS_BUSY 0.9
/* A core that runs less of the model than this is not one of its cores. */
#define CORE_SHARE 0.05
#define NOTABLE_PERCENT 10

const char *const limit_names[] = {
    [LIMIT_APPLICATION] = "application",
    [LIMIT_BPU] = "bpu",
    [LIMIT_CPU_OPERATORS] = "cpu_operators",
    [LIMIT_RUNTIME] = "runtime",
};

const char *const reason_names[] = {
    [REASON_INPUT] = "input",
    [REASON_OWN_CODE] = "own_code",
    [REASON_BLOCKED] = "blocked",
    [REASON_CPU_CONTENTION] = "cpu_contention",
    [REASON_CORE_BUSY] = "core_busy",
    [REASON_STARVED] = "starved",
    [REASON_BACKLOG] = "backlog",
    [REASON_THROTTLED] = "throttled",
    [REASON_IDLE_CORE] = "idle_core",
    [REASON_UNSEEN_PROCESS] = "unseen_process",
    [REASON_UNSEEN_WORK] = "unseen_work",
    [REASON_LEAK] = "leak",
};

bool finding_has_reason(const struct finding *finding, enum reason reason)
{
    for (size_t i = 0; i < finding->reason_count; i++) {
        if (finding->reasons[i] == reason)
            return true;
    }
    return false;
}

void finding_add_reason(struct finding *finding, enum reason reason)
{
    if (!finding_has_reason(finding, reason))
        finding->reasons[finding->reason_count++] = reason;
}

void finding_set_main_reason(struct finding *finding, enum reason reason)
{
    finding_add_reason(finding, reason);
    for (size_t i = finding->reason_count - 1; i > 0; i--) {
        if (finding->reasons[i] == reason) {
            finding->reasons[i] = finding->reasons[i - 1];
            finding->reasons[i - 1] = reason;
        }
    }
}

void finding_set_next(struct finding *finding, char *command)
{
    free(finding->next);
    finding->next = command;
}

/* Everything here is over the time in which the model was in use, not the whole capture. */
struct evidence {
    const struct report *report;
    const struct model *model;
    double rate;
    double cost_ns[LIMIT_COUNT], cycle_ns; /* a caller's mean time for a task, and where it goes */
    double busy, own;                      /* shares of the model's cores: in use, and in use by it */
    const struct core_user *competitor;    /* that holds most of the rest */
    double competitor_share;
};

static double mean_part(const struct model *model, enum part part)
{
    return histogram_mean(&model->counters.parts[part]);
}

static void measure_cycle(struct evidence *evidence)
{
    const struct model *model = evidence->model;
    double active_ns = model_time_in_use(model), late_ns = histogram_mean(&model->late);
    double working_ns = histogram_mean(&model->counters.latency) - late_ns, *cost = evidence->cost_ns;
    double idle_ns = working_ns * (active_ns - model->in_flight.total) / MAX(model->in_flight.total, 1);

    cost[LIMIT_APPLICATION] = MAX(histogram_mean(&model->between) + late_ns, idle_ns);
    cost[LIMIT_BPU] = mean_part(model, PART_BPU) + mean_part(model, PART_QUEUE);
    cost[LIMIT_CPU_OPERATORS] = mean_part(model, PART_CPU);
    cost[LIMIT_RUNTIME] = MAX(0, working_ns - cost[LIMIT_BPU] - cost[LIMIT_CPU_OPERATORS]);
    evidence->cycle_ns = cost[LIMIT_APPLICATION] + working_ns;

    /* While operators run all the time, what looks like scheduling is the wait for one of their threads. */
    if (model->counters.parts[PART_CPU].sum >= OPERATORS_ALWAYS_BUSY * active_ns) {
        cost[LIMIT_CPU_OPERATORS] += mean_part(model, PART_SCHEDULE);
        cost[LIMIT_RUNTIME] = MAX(0, cost[LIMIT_RUNTIME] - mean_part(model, PART_SCHEDULE));
    }
}

static double share_of_cores(const struct cores *cores, const struct core_user *core_user, unsigned used)
{
    double sum = 0;

    for (int core = 0; core < CORE_LIMIT; core++) {
        const struct core_use *use = &cores->use[core];

        if (used & 1U << core)
            sum += (double)(core_user ? core_user->busy_ns[core] : use->busy_ns) /
                   MAX(use->earlier_active_ns + span_length(use->active), 1);
    }
    return MIN(1, sum / __builtin_popcount(used));
}

static void measure_cores(struct evidence *evidence)
{
    const struct cores *cores = &evidence->report->cores;
    const struct core_user *own = cores_find_user(cores, evidence->model->name);
    unsigned used = 0;

    for (int core = 0; own && core < CORE_LIMIT; core++)
        used |= (own->busy_ns[core] > CORE_SHARE * core_user_busy_ns(own)) << core;
    if (!used) {
        evidence->own =
            MIN(1, evidence->model->counters.parts[PART_BPU].sum / model_time_in_use(evidence->model));
        evidence->busy = evidence->own;
        return;
    }
    evidence->own = MIN(1, (double)core_user_busy_ns(own) / __builtin_popcount(used) /
                               model_time_in_use(evidence->model));
    evidence->busy =
        MIN(1, evidence->own + share_of_cores(cores, NULL, used) - share_of_cores(cores, own, used));
    array_for_each(core_user, &cores->core_users) {
        double share = share_of_cores(cores, *core_user, used);

        if (*core_user != own && share > evidence->competitor_share) {
            evidence->competitor = *core_user;
            evidence->competitor_share = share;
        }
    }
}

static enum bottleneck decide(const struct evidence *evidence)
{
    const double *cost = evidence->cost_ns;
    double application = cost[LIMIT_APPLICATION] / evidence->cycle_ns;
    enum bottleneck largest =
        cost[LIMIT_CPU_OPERATORS] > cost[LIMIT_RUNTIME] ? LIMIT_CPU_OPERATORS : LIMIT_RUNTIME;

    if (cost[LIMIT_APPLICATION] >= cost[largest])
        largest = LIMIT_APPLICATION;
    /* A model that is seldom asked for is not limited by a core that others fill. */
    if (evidence->busy >= SATURATED && (evidence->own >= 0.5 || cost[LIMIT_BPU] >= cost[largest]))
        return LIMIT_BPU;
    if (largest == LIMIT_APPLICATION && application >= APPLICATION_SHARE)
        return largest;
    return cost[largest] >= cost[LIMIT_BPU] / 2 ? largest : LIMIT_BPU;
}

static double reachable_rate(const struct evidence *evidence, enum bottleneck limit)
{
    double rest_ns = evidence->cycle_ns - evidence->cost_ns[limit];
    double on_free_time = evidence->own > 0 ? (evidence->own + 1 - evidence->busy) / evidence->own : INFINITY;
    double gain = MIN(on_free_time, rest_ns >= 1 ? evidence->cycle_ns / rest_ns : INFINITY);

    if (limit == LIMIT_BPU)
        gain = evidence->own > 0 ? 1 / evidence->own : INFINITY;
    return isfinite(gain) ? evidence->rate * gain : 0;
}

static void add_share_of_cycle(struct finding *finding, const struct evidence *evidence)
{
    text_append(&finding->text, " %s of every %s", format_time(evidence->cost_ns[finding->limit]).text,
                format_time(evidence->cycle_ns).text);
}

static void add_culprit(struct finding *finding, const struct evidence *evidence, const char *culprit)
{
    text_append(&finding->text, " %s", culprit);
    if (evidence->busy > 0)
        text_append(&finding->text, ", not the BPU (%s busy)", format_percent(100 * evidence->busy).text);
    text_append(&finding->text, ":");
}

static void add_reach(struct finding *finding, const char *how)
{
    if (finding->reachable_rate > 0)
        text_append(&finding->text, " %s, it could reach %s/s.", how,
                    format_figure(finding->reachable_rate).text);
}

/* Returns whether the time between tasks is mostly spent off the CPU. */
static bool add_between_states(struct finding *finding, const struct model *model)
{
    double running = percent_of(model->between_states.running_ns, model->between_states.all_ns);
    double waiting = percent_of(model->between_states.waiting_ns, model->between_states.all_ns);

    if (model->between_states.all_ns <= model->between.sum / 2)
        return false;
    text_append(&finding->text, ", %s of that on a CPU", format_percent(running).text);
    if (waiting >= NOTABLE_PERCENT)
        text_append(&finding->text, ", %s waiting for one", format_percent(waiting).text);
    if (100 - running - waiting >= NOTABLE_PERCENT)
        text_append(&finding->text, ", %s asleep", format_percent(100 - running - waiting).text);
    return 100 - running - waiting > 50;
}

static void add_cpu_wait(struct finding *finding, const struct model *model)
{
    double wait_ns = histogram_mean(&model->cpu_wait);

    if (percent_of(wait_ns, histogram_mean(&model->counters.latency)) >= NOTABLE_PERCENT)
        text_append(&finding->text, " Its threads wait %s a task for a CPU.", format_time(wait_ns).text);
}

static void explain_application(struct finding *finding, const struct evidence *evidence)
{
    const struct model *model = evidence->model;
    const char *thread = report_thread_name(evidence->report, model->pid, model->thread);
    bool late = histogram_mean(&model->late) > evidence->cost_ns[LIMIT_APPLICATION] / 2;

    add_culprit(finding, evidence, "Your code limits it");
    if (thread)
        text_append(&finding->text, " thread %s spends", thread);
    else if (model->thread)
        text_append(&finding->text, " thread %u spends", model->thread);
    else
        text_append(&finding->text, " the program spends");
    add_share_of_cycle(finding, evidence);
    text_append(&finding->text, late ? " elsewhere while a result is ready" : " between this model's tasks");

    const char *manner = !late && add_between_states(finding, model) ? " --off-cpu" : "";
    text_append(&finding->text, ".");
    add_reach(finding, "With the next input always ready");
    finding->next = model->thread ? format_text("sudo bputraced flame -t %u%s", model->thread, manner)
                                  : format_text("sudo bputraced flame -p %u", model->pid);
}

static void explain_bpu(struct finding *finding, const struct evidence *evidence)
{
    const struct model *model = evidence->model;

    finding_add_reason(finding, REASON_CORE_BUSY);
    text_append(&finding->text, " The BPU limits it (%s busy): a task runs there for %s",
                format_percent(100 * evidence->busy).text, format_time(mean_part(model, PART_BPU)).text);
    if (mean_part(model, PART_QUEUE) >= mean_part(model, PART_BPU) / 10)
        text_append(&finding->text, " and waits %s for a core",
                    format_time(mean_part(model, PART_QUEUE)).text);
    if (evidence->competitor && evidence->competitor_share >= CORE_SHARE) {
        text_append(&finding->text, "; %s takes %s of the BPU.", evidence->competitor->name,
                    format_percent(100 * evidence->competitor_share).text);
        add_reach(finding, "With the BPU to itself");
    } else if (evidence->busy < 0.95) {
        text_append(&finding->text, ".");
        add_reach(finding, "With another task always in flight");
    } else {
        text_append(&finding->text,
                    ". Only a lighter model, a faster clock or another core raises the rate.");
    }
    finding->next = copy_text("sudo bputraced top");
}

static void explain_operators(struct finding *finding, const struct evidence *evidence)
{
    const struct model_step *slowest = NULL;

    array_for_each(step, &evidence->model->steps) {
        if (step->name && (!slowest || step->time.sum > slowest->time.sum))
            slowest = step;
    }
    add_culprit(finding, evidence, "CPU operators limit it");
    text_append(&finding->text, " running and awaiting them takes");
    add_share_of_cycle(finding, evidence);
    if (slowest)
        text_append(&finding->text, "; the slowest is %s, at %s", slowest->name,
                    format_time(histogram_mean(&slowest->time)).text);
    text_append(&finding->text, ".");
    add_reach(finding, "Without them");
    finding->next = format_text("sudo bputraced flame -p %u", evidence->model->pid);
}

static void explain_runtime(struct finding *finding, const struct evidence *evidence)
{
    const struct model *model = evidence->model;

    if (model->counters.parts[PART_BPU].count == 0) {
        text_append(&finding->text, " Its tasks limit it, not your code: they take");
        add_share_of_cycle(finding, evidence);
        text_append(&finding->text, " in the runtime, where their work was not seen and may be the BPU's.");
        finding->reachable_rate = 0;
        finding->next = copy_text("bputraced doctor");
        return;
    }
    add_culprit(finding, evidence, "The runtime limits it");
    add_share_of_cycle(finding, evidence);
    text_append(&finding->text,
                mean_part(model, PART_SCHEDULE) >= evidence->cost_ns[LIMIT_RUNTIME] / 2
                    ? " go to scheduling, or to work that is not seen, such as converting layouts."
                    : " pass between the end of the work and the caller's waking up.");
    add_reach(finding, "Without that");
    finding->next = format_text("sudo bputraced flame -p %u", model->pid);
}

bool finding_make(struct finding *finding, const struct report *report, const struct model *model)
{
    static void (*const explain[])(struct finding *, const struct evidence *) = {
        [LIMIT_APPLICATION] = explain_application,
        [LIMIT_BPU] = explain_bpu,
        [LIMIT_CPU_OPERATORS] = explain_operators,
        [LIMIT_RUNTIME] = explain_runtime,
    };
    struct evidence evidence = {.report = report, .model = model};

    if (model->counters.latency.count < LEAST_TASKS || model->counters.latency.max == 0)
        return steady_finding_make(finding, report, model);
    evidence.rate = model_rate_in_use(model);
    measure_cycle(&evidence);
    measure_cores(&evidence);

    enum bottleneck limit = decide(&evidence);
    *finding = (struct finding){.limit = limit, .reachable_rate = reachable_rate(&evidence, limit)};
    if (model_time_in_use(model) < 0.9 * report->length_ns)
        finding->text =
            format_text("%s runs at %s/s while in use (%s).", model->name, format_figure(evidence.rate).text,
                        format_time(model_time_in_use(model)).text);
    else
        finding->text =
            format_text("%s runs at %s/s.", model->name, format_figure(report_rate(report, model)).text);
    explain[limit](finding, &evidence);
    add_cpu_wait(finding, model);
    steady_explain(finding, report, model);
    return true;
}

void finding_free(struct finding *finding)
{
    free(finding->text);
    free(finding->next);
}

static void add_note(sentence_list *notes, uint64_t tasks, const char *text)
{
    if (tasks)
        *array_append(notes) = format_text("For %s, %s.", format_counted(tasks, "task", "tasks").text, text);
}

sentence_list report_notes(const struct report *report)
{
    uint64_t by_order = 0, unpaired = 0, split_partial = 0, name_guessed = 0;
    sentence_list notes = {0};

    report_for_each_model(model, report) {
        by_order += model->by_pairing[PAIRING_ORDER];
        unpaired += model->by_pairing[PAIRING_NONE];
        split_partial += model->split_partial;
        name_guessed += model->name_guessed;
    }
    if (report->missed_processes)
        *array_append(&notes) = format_text(
            "%s could not be traced, or only in part, so tasks may be missing. The tracer said why "
            "when it ran.",
            format_counted(report->missed_processes, "process", "processes").text);
    if (report->lost_events)
        *array_append(&notes) = copy_text("Events were lost, so counts and rates are too low and some tasks "
                                          "are incomplete. Capture with a larger --buffer.");
    add_note(&notes, report->cut_tasks, "the start was not traced, so the model is not known");
    add_note(&notes, by_order,
             "BPU work was paired by order: the latency is measured, its parts are a guess");
    add_note(&notes, unpaired, "no BPU work could be paired, so only the latency is known");
    add_note(
        &notes, split_partial,
        "the split into queue and BPU time is partial: others' work may be unseen, or the core may preempt");
    add_note(&notes, name_guessed, "the model's name is a guess, found in the program's memory");
    return notes;
}
