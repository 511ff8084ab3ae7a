/* The finding when the limit is outside of tasks: the program's code, a sleep, or its input. */
#include <math.h>
#include <stdio.h>

#include "analysis/report/explain.h"
#include "analysis/report/functions.h"

/* A smaller share of the time outside of tasks is no reason. */
#define REASON_SHARE 0.25
#define SAME_RATE 0.01

void add_callers(struct finding *finding, const struct evidence *evidence)
{
    const struct loop *loop = &evidence->loop;

    text_append(&finding->text, " ");
    if (loop->threads > 1)
        text_append(&finding->text, "each of its %zu threads", loop->threads);
    else if (loop->threads)
        add_thread_name(&finding->text, evidence->report, loop->members[0]);
    else
        text_append(&finding->text, "the program");
}

static void add_own_code(struct finding *finding, const struct thread_set *set, double running_ns,
                         double of_ns)
{
    char of_what[64];

    snprintf(of_what, sizeof(of_what), "those %s", format_time(of_ns).text);
    add_hottest_function(&finding->text, set, running_ns, of_what);
}

/* False if that kind of sleep has no place that is worth its name. */
static bool add_sleep(struct finding *finding, const struct loop *loop, enum sleep_kind kind,
                      const char *start)
{
    const struct sleep_place *place = &loop->places[kind];
    double ns = place->share * loop->asleep_ns;

    if (!sleep_has_name(place->hotspot) || percent_of(ns, loop->outside_ns) < NOTABLE_PERCENT)
        return false;
    text_append(&finding->text, " %s for %s in ", start, format_time(ns).text);
    add_sleep_place(&finding->text, place->hotspot);
    text_append(&finding->text, ".");
    return true;
}

static void add_feeder_sleep(struct finding *finding, const struct loop *loop)
{
    text_append(&finding->text, " sleeps for %s of its time in ",
                format_percent(100 * loop->feeder.sleep.share).text);
    add_sleep_place(&finding->text, loop->feeder.sleep.hotspot);
}

static void suggest_feeder_flame(struct finding *finding, const struct evidence *evidence, bool off_cpu)
{
    struct track feeder = evidence->loop.feeder.track;

    finding_set_next(finding, finding_flame_command(evidence->report, off_cpu ? " --off-cpu" : "", feeder.pid,
                                                    feeder.thread));
}

static void explain_slow_feeder(struct finding *finding, const struct evidence *evidence)
{
    const struct loop *loop = &evidence->loop;
    const struct loop_feeder *feeder = &loop->feeder;
    struct thread_set set = loop_feeder(loop, evidence->report);
    bool sleeps = feeder->running + feeder->waiting < 0.5 && sleep_has_name(feeder->sleep.hotspot);

    finding_add_reason(finding, sleeps                              ? REASON_BLOCKED
                                : feeder->waiting > feeder->running ? REASON_CPU_CONTENTION
                                                                    : REASON_OWN_CODE);
    add_culprit(finding, evidence, "The thread that feeds it limits it", true);
    add_callers(finding, evidence);
    text_append(&finding->text, " waits for ");
    add_other_thread(&finding->text, evidence->report, feeder->track);
    text_append(&finding->text, ", which needs %s for a frame. That thread",
                format_time(loop->frame_ns).text);
    if (sleeps)
        add_feeder_sleep(finding, loop);
    else
        text_append(&finding->text, " is on a CPU for %s of that",
                    format_percent(100 * feeder->running).text);
    if (100 * feeder->waiting >= NOTABLE_PERCENT)
        text_append(&finding->text, ", and waits for a CPU for %s",
                    format_percent(100 * feeder->waiting).text);
    text_append(&finding->text, ".");
    if (feeder->running >= REASON_SHARE * (1 - feeder->waiting)) {
        finding_add_reason(finding, REASON_OWN_CODE);
        add_own_code(finding, &set, feeder->running * loop->frame_ns, loop->frame_ns);
    }
    add_reach(finding, "With a faster feeder", rate_on_free_time(evidence, loop->idle_ns), true);
    suggest_feeder_flame(finding, evidence, sleeps);
}

static void add_feeder(struct finding *finding, const struct evidence *evidence)
{
    const struct loop *loop = &evidence->loop;

    text_append(&finding->text, " The rate is set by ");
    add_other_thread(&finding->text, evidence->report, loop->feeder.track);
    text_append(&finding->text, ", which feeds it");
    if (sleep_has_name(loop->feeder.sleep.hotspot)) {
        text_append(&finding->text, " and");
        add_feeder_sleep(finding, loop);
    }
    text_append(&finding->text, ".");
    suggest_feeder_flame(finding, evidence, true);
}

static void add_wait_for_input(struct finding *finding, const struct evidence *evidence)
{
    const struct loop *loop = &evidence->loop;
    const struct hotspot *place = loop->places[SLEEP_FOR_INPUT].hotspot;

    if (loop->sleep == SLEEP_FOR_WORK) {
        text_append(&finding->text, ": its %zu threads take turns, a frame every %s.", loop->threads,
                    format_time(loop->frame_ns).text);
    } else {
        text_append(&finding->text, ":");
        add_callers(finding, evidence);
        text_append(&finding->text, " %s the next frame",
                    !loop->has_states      ? "waits for"
                    : loop->wakeups_unseen ? "is off the CPU until"
                                           : "sleeps until");
        if (sleep_has_name(place)) {
            text_append(&finding->text, ", in ");
            add_sleep_place(&finding->text, place);
        }
        text_append(&finding->text, ".");
    }
    if (loop->feeder.track.thread)
        add_feeder(finding, evidence);
    else if (loop->sleep == SLEEP_FOR_WORK)
        text_append(&finding->text, " The rate is set by what feeds them, which was not measured.");
    else if (place && place->wait == WAIT_QUEUE && !loop->waits_in_stage)
        text_append(&finding->text, " The rate is set by the thread that wakes it, which was not measured.");
    else
        text_append(&finding->text, " Only faster input raises the rate.");
    if (add_sleep(finding, loop, SLEEP_BLOCKED, "It is also blocked"))
        finding_add_reason(finding, REASON_BLOCKED);
}

static void explain_input(struct finding *finding, const struct evidence *evidence)
{
    const struct loop *loop = &evidence->loop;
    double frame_rate = NS_PER_S / evidence->input_period_ns;

    finding_add_reason(finding, REASON_INPUT);
    finding->spare_ns = evidence->spare_ns;
    finding->reachable_rate = rate_on_free_time(evidence, loop->idle_ns);
    text_append(&finding->text, " It is paced by its input");
    /* The stated rate also holds the idle start of a short capture, and any stall. */
    if (fabs(frame_rate / finding->stated_rate - 1) < SAME_RATE)
        text_append(&finding->text, " at %s/s", format_figure(finding->stated_rate).text);
    else
        text_append(&finding->text, ", which comes every %s", format_time(evidence->input_period_ns).text);
    text_append(&finding->text, ", with %s%s to spare", loop->idle_is_measured ? "" : "up to ",
                format_time(evidence->spare_ns).text);
    if (loop->idle_is_measured)
        add_wait_for_input(finding, evidence);
    else
        text_append(&finding->text, ". That includes your code between tasks, which was not measured.");
    suggest_flame(finding, evidence, " --off-cpu", loop->sleep != SLEEP_FOR_WORK);
}

static void add_time_outside(struct finding *finding, const struct evidence *evidence)
{
    const struct loop *loop = &evidence->loop;
    double waiting = percent_of(loop->waiting_ns, loop->outside_ns);
    double asleep = percent_of(loop->asleep_ns, loop->outside_ns);
    bool late = histogram_mean(&evidence->model->late) > loop->outside_ns / 2;

    add_callers(finding, evidence);
    text_append(&finding->text, " spends");
    add_share_of_cycle(finding, evidence, loop->outside_ns);
    text_append(&finding->text, late ? " elsewhere while a result is ready" : " between tasks");
    if (loop->has_states)
        text_append(&finding->text, ", %s of that on a CPU",
                    format_percent(percent_of(loop->running_ns, loop->outside_ns)).text);
    if (waiting >= NOTABLE_PERCENT)
        text_append(&finding->text, ", %s waiting for one", format_percent(waiting).text);
    if (asleep >= NOTABLE_PERCENT)
        text_append(&finding->text, ", %s %s", format_percent(asleep).text,
                    loop->wakeups_unseen ? "off the CPU" : "asleep");
    text_append(&finding->text, ".");
}

static void explain_sleep(struct finding *finding, const struct loop *loop)
{
    bool has_place = add_sleep(finding, loop, loop_is_paced(loop) ? SLEEP_FOR_INPUT : loop->sleep,
                               loop->wakeups_unseen ? "It is off the CPU" : "It sleeps");

    if (has_place && loop->sleep == SLEEP_BLOCKED) {
        finding_add_reason(finding, REASON_BLOCKED);
    } else if (loop->wakeups_unseen && !loop_is_paced(loop)) {
        text_append(&finding->text, " This %s does not tell sleep from a wait for a CPU after it.",
                    loop->states_are_sampled ? "capture" : "kernel");
    } else if (loop->sleep == SLEEP_BLOCKED) {
        finding_add_reason(finding, REASON_BLOCKED);
        text_append(&finding->text,
                    " It sleeps no less after a slow task, so it does not wait for paced input. "
                    "It may be in a read, a write, a lock or a fixed delay.");
    } else if (loop_is_paced(loop)) {
        finding_add_reason(finding, REASON_INPUT);
    } else {
        finding_add_reason(finding, loop->likely_input ? REASON_INPUT : REASON_BLOCKED);
        finding_add_reason(finding, loop->likely_input ? REASON_BLOCKED : REASON_INPUT);
        text_append(&finding->text, " This capture does not tell whether it waits for input, which is "
                                    "normal, or in a lock or a write.");
    }
}

static void explain_unknown_states(struct finding *finding, const struct evidence *evidence, bool is_main)
{
    add_culprit(finding, evidence, "The time between tasks limits it", is_main);
    add_time_outside(finding, evidence);
    text_append(&finding->text, " %s, so this may be your code or a wait for input.",
                evidence->loop.threads || !evidence->model->thread
                    ? "Thread states are not known for that time"
                    : "Its calling threads are short-lived, and the one that starts them was not measured");
    add_reach(finding, "With no time between tasks", rate_on_free_time(evidence, evidence->loop.outside_ns),
              is_main);
    suggest_flame(finding, evidence, "", true);
}

static void add_awake_reasons(struct finding *finding, const struct evidence *evidence, bool is_largest)
{
    const struct loop *loop = &evidence->loop;
    struct thread_set set = loop_threads(loop, evidence->report);
    bool mostly_waiting = loop->waiting_ns > loop->running_ns;

    if (is_largest || MAX(loop->running_ns, loop->waiting_ns) >= REASON_SHARE * loop->outside_ns)
        finding_add_reason(finding, mostly_waiting ? REASON_CPU_CONTENTION : REASON_OWN_CODE);
    if (MIN(loop->running_ns, loop->waiting_ns) >= REASON_SHARE * loop->outside_ns)
        finding_add_reason(finding, mostly_waiting ? REASON_OWN_CODE : REASON_CPU_CONTENTION);
    if (is_largest && loop->running_ns >= evidence->cost_ns[LIMIT_BPU])
        finding_add_reason(finding, REASON_OWN_CODE);
    if (finding_has_reason(finding, REASON_OWN_CODE))
        add_own_code(finding, &set, loop->running_ns, loop->outside_ns);
}

void explain_application(struct finding *finding, const struct evidence *evidence, bool is_main)
{
    const struct loop *loop = &evidence->loop;

    if (explain_gil(finding, evidence, is_main))
        return;
    if (is_main && loop_has_time_to_spare(loop) && loop->feeder.is_limit) {
        explain_slow_feeder(finding, evidence);
    } else if (is_main && loop_has_time_to_spare(loop)) {
        explain_input(finding, evidence);
    } else if (!loop->has_states) {
        explain_unknown_states(finding, evidence, is_main);
    } else if (loop->asleep_ns > loop->running_ns + loop->waiting_ns) {
        /* If the wait may be for input, nothing may be wrong. */
        add_culprit(finding, evidence,
                    loop->sleep == SLEEP_UNKNOWN ? "A wait between tasks sets its rate"
                                                 : "A wait between tasks limits it",
                    is_main);
        add_time_outside(finding, evidence);
        explain_sleep(finding, loop);
        add_awake_reasons(finding, evidence, false);
        add_reach(finding, "Without that wait", rate_on_free_time(evidence, loop->asleep_ns), is_main);
        suggest_flame(finding, evidence, " --off-cpu", true);
    } else {
        /* Code that outlasts its tasks would be the limit on an idle machine too. */
        bool is_cpu = loop->waiting_ns > loop->running_ns && loop->running_ns < evidence->cost_ns[LIMIT_BPU];

        add_culprit(finding, evidence, is_cpu ? "A busy CPU limits it" : "Your code limits it", is_main);
        add_time_outside(finding, evidence);
        add_awake_reasons(finding, evidence, true);
        if (loop->asleep_ns >= REASON_SHARE * loop->outside_ns)
            explain_sleep(finding, loop);
        add_reach(
            finding, is_cpu ? "With a CPU to itself" : "With no time between tasks",
            rate_on_free_time(evidence, is_cpu ? loop->waiting_ns + evidence->cpu_wait_ns : loop->outside_ns),
            is_main);
        if (is_cpu && !finding->next)
            finding->next = copy_text(WHO_HAS_THE_CPU);
        suggest_flame(finding, evidence, "", true);
    }
}
