#include "analysis/report/findings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/report/explain.h"
#include "analysis/report/functions.h"
#include "analysis/report/steady.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define LEAST_TASKS 2
/* A thread that submitted nothing for this long before the capture ended may be gone. */
#define RECENT_NS NS_PER_S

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
    [REASON_GIL] = "gil",
    [REASON_CPU_CONTENTION] = "cpu_contention",
    [REASON_CORE_BUSY] = "core_busy",
    [REASON_STARVED] = "starved",
    [REASON_BACKLOG] = "backlog",
    [REASON_THROTTLED] = "throttled",
    [REASON_IDLE_CORE] = "idle_core",
    [REASON_UNSEEN_PROCESS] = "unseen_process",
    [REASON_UNSEEN_WORK] = "unseen_work",
    [REASON_LEAK] = "leak",
    [REASON_SLOW_CALLBACK] = "slow_callback",
    [REASON_SLOW_TRANSPORT] = "slow_transport",
    [REASON_CPU_OPERATORS] = "cpu_operators",
    [REASON_FAILED_TASKS] = "failed_tasks",
    [REASON_NOT_MEASURED] = "not_measured",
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

static bool is_recent(const struct report *report, const struct caller *caller)
{
    return elapsed(caller->active.to, report->extent.to) < RECENT_NS;
}

/* A trace does not record exits. But a capture with no command goes on after a process has ended. */
static bool may_have_ended(const struct report *report, uint32_t pid)
{
    bool had_tasks = false;

    if (report->has_exited || report->current.command)
        return report->has_exited;
    array_for_each(caller, &report->callers.list) {
        if ((*caller)->pid == pid && is_recent(report, *caller))
            return false;
        had_tasks |= (*caller)->pid == pid;
    }
    return had_tasks;
}

char *finding_flame_command(const struct report *report, const char *options, uint32_t pid, uint32_t thread)
{
    const struct caller *caller = thread ? table_get(&report->callers.by_thread, pid, thread) : NULL;
    const char *launch = report->current.launch, *command = report->current.command;

    if (launch && strcmp(launch, PRINTABLE(launch)) == 0)
        return format_text("sudo bputraced flame%s %s", options, launch);
    /* These words were joined without quotes, so they are only safe to run if they need none. */
    if (report->has_exited && command && !command[strspn(command, SHELL_PLAIN_CHARACTERS " ")])
        return format_text("sudo bputraced flame%s -- %s", options, command);
    if (may_have_ended(report, pid))
        return format_text("sudo bputraced flame -a%s", options);
    if (caller ? is_recent(report, caller) : thread != 0)
        return format_text("sudo bputraced flame -t %u%s", thread, options);
    return format_text("sudo bputraced flame -p %u%s", pid, options);
}

void suggest_flame(struct finding *finding, const struct evidence *evidence, const char *options,
                   bool of_caller)
{
    const struct caller *caller = evidence->loop.caller;

    if (!finding->next)
        finding->next =
            finding_flame_command(evidence->report, options, caller ? caller->pid : evidence->model->pid,
                                  caller && of_caller && evidence->loop.threads == 1 ? caller->thread : 0);
}

void add_share_of_cycle(struct finding *finding, const struct evidence *evidence, double ns)
{
    text_append(&finding->text, " %s of every %s", format_time(ns).text,
                format_time(evidence->loop.cycle_ns).text);
}

void add_culprit(struct finding *finding, const struct evidence *evidence, const char *culprit, bool is_main)
{
    text_append(&finding->text, is_main ? " %s" : " %s too", culprit);
    if (is_main && evidence->busy > 0 && !evidence_also_binds(evidence, LIMIT_BPU))
        text_append(&finding->text, ", not the BPU (%s)",
                    format_busy(evidence->report, evidence->cores, evidence->busy).text);
    text_append(&finding->text, ":");
}

void add_reach(struct finding *finding, const char *how, double rate, bool is_main)
{
    if (is_main)
        finding->reachable_rate = rate;
    if (rate > 0)
        text_append(&finding->text, " %s, it could reach %s/s.", how, format_figure(rate).text);
}

void add_input_limit(struct finding *finding, const struct evidence *evidence)
{
    if (evidence->input_rate > 0 && finding->reachable_rate >= evidence->input_rate)
        text_append(&finding->text, " Its input comes no faster than that.");
    else if (evidence->may_outrun_input && evidence->input_rate == 0 && strstr(finding->text, "could reach"))
        text_append(&finding->text, " Its input may not come that fast.");
}

double rate_on_free_time(const struct evidence *evidence, double saved_ns)
{
    return evidence_rate_without(evidence, saved_ns, evidence->own + 1 - evidence->busy);
}

static void add_other_models(struct finding *finding, const struct evidence *evidence)
{
    const struct loop *loop = &evidence->loop;
    const struct loop_model *largest = &loop->models[1];
    double all_ns = 0;

    for (const struct loop_model *other = largest; other < loop->models + loop->model_count; other++) {
        all_ns += other->ns;
        largest = other->ns > largest->ns ? other : largest;
    }
    if (percent_of(all_ns, loop->cycle_ns) < 1)
        return;
    text_append(&finding->text, " The same %s also runs %s", loop->threads ? "loop" : "program",
                largest->model->name);
    if (loop->model_count > 2)
        text_append(&finding->text, " and %s",
                    format_counted(loop->model_count - 2, "more model", "more models").text);
    text_append(&finding->text, ", for");
    add_share_of_cycle(finding, evidence, all_ns);
    text_append(&finding->text, ".");
}

static void explain_bpu(struct finding *finding, const struct evidence *evidence, bool is_main)
{
    const struct model *model = evidence->model;
    const struct loop *loop = &evidence->loop;

    finding_add_reason(finding, REASON_CORE_BUSY);
    text_append(&finding->text, " The BPU limits it%s (%s): a task runs there for %s", is_main ? "" : " too",
                format_busy(evidence->report, evidence->cores, evidence->busy).text,
                format_time(mean_part(model, PART_BPU)).text);
    if (mean_part(model, PART_QUEUE) >= mean_part(model, PART_BPU) / 10)
        text_append(&finding->text, " and waits %s for a core",
                    format_time(mean_part(model, PART_QUEUE)).text);
    if (evidence->competitor && evidence->competitor_share >= CORE_SHARE) {
        text_append(&finding->text, "; %s takes %s of the BPU.", evidence->competitor->name,
                    format_percent(100 * evidence->competitor_share).text);
        add_reach(finding, "With the BPU to itself", evidence_rate_without(evidence, evidence->queue_ns, 1),
                  is_main);
    } else if (evidence->busy < 0.95) {
        /* The thread's own time then passes while the BPU works, but it still has to pass. */
        text_append(&finding->text, ".");
        add_reach(finding, "With another task always in flight",
                  evidence_rate_without(evidence, loop->cycle_ns - loop->outside_ns, 1), is_main);
    } else {
        text_append(&finding->text,
                    ". Only a lighter model, a faster clock or another core raises the rate.");
        if (is_main)
            finding->reachable_rate = evidence_rate_without(evidence, loop->cycle_ns, 1);
    }
    if (!finding->next)
        finding->next = copy_text("sudo bputraced top");
}

static void explain_operators(struct finding *finding, const struct evidence *evidence)
{
    double cost_ns = evidence->cost_ns[LIMIT_CPU_OPERATORS];
    const struct model_step *slowest = NULL;

    for (size_t i = 0; i < evidence->loop.model_count; i++) {
        array_for_each(step, &evidence->loop.models[i].model->steps) {
            if (step->name && (!slowest || step->time.sum > slowest->time.sum))
                slowest = step;
        }
    }
    finding_add_reason(finding, REASON_CPU_OPERATORS);
    add_culprit(finding, evidence, "CPU operators limit it", true);
    text_append(&finding->text, " running and awaiting them takes");
    add_share_of_cycle(finding, evidence, cost_ns);
    if (slowest)
        text_append(&finding->text, "; the slowest is %s, at %s", slowest->name,
                    format_time(histogram_mean(&slowest->time)).text);
    text_append(&finding->text, ".");
    add_reach(finding, "Without them", rate_on_free_time(evidence, cost_ns), true);
    suggest_flame(finding, evidence, "", false);
}

static void add_failures(struct finding *finding, const struct evidence *evidence)
{
    finding_add_reason(finding, REASON_FAILED_TASKS);
    text_append(&finding->text, " %s of the time.",
                format_percent(percent_of(evidence->loop.failed_ns, evidence->loop.cycle_ns)).text);
}

/* From the loop alone, since a task that hangs at the end is not in the model's time in use. */
static double rate_without_failures(const struct evidence *evidence)
{
    const struct loop *loop = &evidence->loop;
    const struct model_counters *counters = &evidence->model->counters;
    double result_ns = loop->outside_ns + (loop->cycle_ns - loop->failed_ns - loop->outside_ns) *
                                              counters->tasks / counters->latency.count;

    return result_ns >= 1 ? (double)MAX(loop->threads, 1) * NS_PER_S / result_ns : 0;
}

static void explain_runtime(struct finding *finding, const struct evidence *evidence)
{
    double cost_ns = evidence->cost_ns[LIMIT_RUNTIME];

    if (evidence_blames_failures(evidence)) {
        text_append(&finding->text, " Tasks that failed, timed out or were cancelled limit it: they take");
        add_failures(finding, evidence);
        add_reach(finding, "Without them", rate_without_failures(evidence), true);
        finding->next = copy_text("sudo bputraced doctor");
    } else if (evidence->model->counters.parts[PART_BPU].count == 0) {
        text_append(&finding->text, " Its tasks limit it, not your code: they take");
        add_share_of_cycle(finding, evidence, cost_ns);
        text_append(&finding->text, " in the runtime, where their work was not seen and may be the BPU's.");
        finding_add_reason(finding, REASON_UNSEEN_WORK);
        finding->next = copy_text("bputraced doctor");
    } else if (evidence->cpu_wait_ns > cost_ns / 2) {
        finding_add_reason(finding, REASON_CPU_CONTENTION);
        add_culprit(finding, evidence, "A busy CPU limits it", true);
        add_share_of_cycle(finding, evidence, cost_ns);
        text_append(&finding->text, " pass in the runtime, with no work running.");
        add_reach(finding, "Without that", rate_on_free_time(evidence, cost_ns), true);
        finding->next = copy_text(WHO_HAS_THE_CPU);
    } else {
        double schedule_ns = MIN(evidence->schedule_ns, cost_ns);
        double larger_ns = MAX(schedule_ns, cost_ns - schedule_ns);

        add_culprit(finding, evidence, "The runtime limits it", true);
        add_share_of_cycle(finding, evidence, larger_ns);
        text_append(&finding->text,
                    schedule_ns >= cost_ns / 2
                        ? " go to scheduling, or to work that is not seen, such as converting layouts."
                        : " pass between the end of the work and the caller's waking up.");
        add_reach(finding, "Without that", rate_on_free_time(evidence, larger_ns), true);
        suggest_flame(finding, evidence, "", false);
    }
}

static void add_lesser_reasons(struct finding *finding, const struct evidence *evidence)
{
    const struct model *model = evidence->model;
    double wait_ns = evidence_cpu_wait_ns(evidence, model);

    if (!evidence_blames_failures(evidence) &&
        percent_of(evidence->loop.failed_ns, evidence->loop.cycle_ns) >= NOTABLE_PERCENT) {
        text_append(&finding->text, " Tasks that gave no result take");
        add_failures(finding, evidence);
    }
    if (percent_of(wait_ns, histogram_mean(&model->counters.latency)) >= NOTABLE_PERCENT)
        text_append(&finding->text, " Its threads wait at least %s a task for a CPU.",
                    format_time(wait_ns).text);
    if (percent_of(evidence->cpu_wait_ns, evidence->loop.cycle_ns) >= NOTABLE_PERCENT)
        finding_add_reason(finding, REASON_CPU_CONTENTION);
}

static void state_rate(struct finding *finding, const struct evidence *evidence)
{
    const struct model *model = evidence->model;
    const struct loop *loop = &evidence->loop;
    double in_table = report_rate(evidence->report, model);
    /* A task that hangs after the last result lies outside the time in use, but the loop was not idle. */
    double looping = loop->failed_ns > 0 ? MAX(loop->threads, 1) * NS_PER_S / loop->cycle_ns : INFINITY;

    if (percent_of(model->refused, model->counters.tasks) >= NOTABLE_PERCENT) {
        finding->stated_rate = model_rate_in_use(model);
        finding->text = format_text("%s runs at %s/s while in use, without the submits that were refused.",
                                    model->name, format_figure(finding->stated_rate).text);
    } else if (in_table >= 0.9 * MIN(evidence->rate, looping)) {
        finding->stated_rate = in_table;
        finding->text = format_text("%s runs at %s/s.", model->name, format_figure(in_table).text);
    } else {
        finding->stated_rate = evidence->rate;
        finding->text =
            format_text("%s runs at %s/s while in use (%s of the %s that the table covers).", model->name,
                        format_figure(evidence->rate).text, format_time(model_time_in_use(model)).text,
                        format_time(evidence->report->length_ns).text);
    }
}

bool finding_make(struct finding *finding, const struct report *report, const struct model *model)
{
    struct evidence evidence;

    if (model->counters.latency.count < LEAST_TASKS || model->counters.latency.max == 0)
        return steady_finding_make(finding, report, model);
    evidence_measure(&evidence, report, model);
    *finding = (struct finding){.limit = evidence_limit(&evidence)};
    state_rate(finding, &evidence);
    if (finding->limit == LIMIT_APPLICATION) {
        explain_application(finding, &evidence, true);
        if (!loop_has_time_to_spare(&evidence.loop) && evidence_also_binds(&evidence, LIMIT_BPU))
            explain_bpu(finding, &evidence, false);
    } else if (finding->limit == LIMIT_BPU) {
        explain_bpu(finding, &evidence, true);
        if (evidence_also_binds(&evidence, LIMIT_APPLICATION))
            explain_application(finding, &evidence, false);
    } else if (finding->limit == LIMIT_CPU_OPERATORS) {
        explain_operators(finding, &evidence);
    } else {
        explain_runtime(finding, &evidence);
    }
    add_input_limit(finding, &evidence);
    add_gil_waits(finding, &evidence);
    add_other_models(finding, &evidence);
    add_lesser_reasons(finding, &evidence);
    steady_explain(finding, &evidence);
    if (finding_has_reason(finding, REASON_CPU_CONTENTION)) {
        struct thread_set threads = evidence.loop.feeder.is_limit ? loop_feeder(&evidence.loop, report)
                                                                  : loop_threads(&evidence.loop, report);
        double waited_ns = evidence.loop.feeder.is_limit
                               ? evidence.loop.feeder.waiting * model_time_in_use(model)
                               : (evidence.loop.waiting_ns + evidence.cpu_wait_ns) * model->counters.tasks;

        add_cpu_rival(&finding->text, &threads, model->pid, waited_ns);
    }
    if (!finding->reason_count)
        finding_add_reason(finding, REASON_NOT_MEASURED);
    return true;
}

void finding_free(struct finding *finding)
{
    free(finding->text);
    free(finding->next);
}
