#include "analysis/report/steady.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/report/explain.h"

#define FULL 0.85
#define IDLE 0.15
#define LEAST_TASKS 3
#define LEAST_LEAKED 4
#define LOW_CLOCK_SLOWDOWN 5
#define HOT_CELSIUS 85
#define CPU_POLICY_LIMIT 8
#define LEAST_UNSEEN_NS NS_PER_MS
#define UNSEEN_WORK_SHARE 0.15
/* Trouble counts as steady from this share of the time, or of the tasks. */
#define STEADY_SHARE 0.25

struct subject {
    struct finding *finding;
    const struct report *report;
    const struct model *model;
    const struct evidence *evidence; /* NULL if it has too few results */
    const struct core_user *own;     /* NULL if it never ran */
    unsigned cores;                  /* its cores as a bit mask; if it never ran, all that were seen */
    double busy;                     /* the share of their time in use, by anyone */
    double bpu_ns, queue_ns, latency_ns, cycle_ns; /* means of a task */
    bool drifts;
    struct drift drift;
};

/* By one user, or with NULL by all. */
static double share_of(const struct subject *subject, const struct core_user *user)
{
    double busy_ns = 0, active_ns = 0;

    for (int core = 0; core < CORE_LIMIT; core++) {
        const struct core_use *use = &subject->report->cores.use[core];

        if (!(subject->cores & 1U << core))
            continue;
        busy_ns += user ? user->busy_ns[core] : use->busy_ns;
        active_ns += use->earlier_active_ns + span_length(use->active);
    }
    return active_ns > 0 ? MIN(1, busy_ns / active_ns) : 0;
}

static struct subject subject_of(struct finding *finding, const struct report *report,
                                 const struct model *model)
{
    struct subject subject = {
        .finding = finding,
        .report = report,
        .model = model,
        .own = cores_find_user(&report->cores, model->name),
        .bpu_ns = histogram_mean(&model->counters.parts[PART_BPU]),
        .queue_ns = histogram_mean(&model->counters.parts[PART_QUEUE]),
        .latency_ns = histogram_mean(&model->counters.latency),
    };

    for (int core = 0; core < CORE_LIMIT; core++) {
        bool is_own = subject.own ? subject.own->busy_ns[core] > CORE_SHARE * core_user_busy_ns(subject.own)
                                  : report->cores.use[core].seen;

        subject.cores |= is_own << core;
    }
    subject.busy = share_of(&subject, NULL);
    subject.cycle_ns = subject.latency_ns + histogram_mean(&model->between);
    subject.drifts = trend_find_drift(&model->trend, &subject.drift);
    return subject;
}

/* For when the usual explanation would mislead: only the first sentence, which gives the rate, stays. */
static void start_over(struct subject *subject, enum reason reason)
{
    struct finding *finding = subject->finding;
    char *end = strstr(finding->text + strlen(subject->model->name), ". ");

    if (end)
        end[1] = '\0';
    finding->reason_count = 0;
    finding->reachable_rate = 0;
    finding_add_reason(finding, reason);
}

static void add_reason(struct subject *subject, enum reason reason, bool is_main)
{
    if (is_main)
        finding_set_main_reason(subject->finding, reason);
    else
        finding_add_reason(subject->finding, reason);
}

static void add_gain(struct subject *subject, const char *how, double gain)
{
    double rate = model_rate_in_use(subject->model) * gain, most = subject->evidence->input_rate;

    add_reach(subject->finding, how, most > 0 ? MIN(rate, most) : rate, true);
    add_input_limit(subject->finding, subject->evidence);
}

/* The users of the model's cores whose tasks have a higher priority. */
struct rivals {
    const struct model *largest;
    size_t count;
    double share;
};

static struct rivals find_rivals(const struct subject *subject)
{
    struct rivals rivals = {0};
    double largest_share = 0;

    array_for_each(entry, &subject->report->models.list) {
        const struct model *other = *entry;

        if (!other->has_priority || other->priority <= subject->model->priority)
            continue;

        const struct core_user *user = cores_find_user(&subject->report->cores, other->name);
        double share = user ? share_of(subject, user) : 0;
        rivals.count += share > 0;
        rivals.share += share;
        if (share > largest_share) {
            largest_share = share;
            rivals.largest = other;
        }
    }
    return rivals;
}

static bool explain_starved(struct subject *subject)
{
    const struct model *model = subject->model;
    const struct histogram *queue = &model->counters.parts[PART_QUEUE];
    char **text = &subject->finding->text;
    double all_waits_ns = queue->sum + model->steady.unserved_ns;
    uint64_t tasks = queue->count + model->steady.unserved;

    /* A model that keeps up with its input gets what it needs. */
    if (!model->has_priority || finding_has_reason(subject->finding, REASON_INPUT) || !tasks ||
        subject->busy < FULL || all_waits_ns < STEADY_SHARE * subject->report->length_ns)
        return false;

    struct rivals rivals = find_rivals(subject);
    double wait_ns = all_waits_ns / tasks;
    /* Without priorities, it would wait about as long as the others take. */
    if (!rivals.largest || rivals.share < 0.5 ||
        wait_ns < 2 * MAX(subject->bpu_ns, histogram_mean(&rivals.largest->baseline.latencies)))
        return false;

    start_over(subject, REASON_STARVED);
    finding_add_reason(subject->finding, REASON_CORE_BUSY);
    subject->finding->limit = LIMIT_BPU;
    text_append(text, " It is starved: its priority is %d, and %s (priority %d)", model->priority,
                rivals.largest->name, rivals.largest->priority);
    if (rivals.count > 1)
        text_append(text, " and %s above it",
                    format_counted(rivals.count - 1, "more model", "more models").text);
    text_append(text, " %s %s of the BPU.", rivals.count > 1 ? "take" : "takes",
                format_percent(100 * MIN(1, rivals.share)).text);
    if (queue->count)
        text_append(text, " A task waits %s for a core.", format_time(subject->queue_ns).text);
    if (model->steady.unserved)
        text_append(text, " %s had not run after %s.",
                    format_counted(model->steady.unserved, "task", "tasks").text,
                    format_time(model->steady.unserved_ns / model->steady.unserved).text);
    text_append(text, " Raise its priority, or run %s less often.", rivals.largest->name);
    finding_set_next(subject->finding, copy_text("sudo bputraced top"));
    return true;
}

struct low_clock {
    struct time_below below;
    double highest;
};

/* `part` is "BPU" or "CPU". A share of 0 means that it was not low, or not read. */
static struct low_clock find_low_clock(const struct subject *subject, const char *part, int number)
{
    char name[48];

    snprintf(name, sizeof(name), "%s %d clock (MHz)", part, number);
    const struct sensor *clock = sensors_find(&subject->report->sensors, name);
    snprintf(name, sizeof(name), "%s %d highest clock (MHz)", part, number);
    const struct sensor *stated = sensors_find(&subject->report->sensors, name);

    if (!clock)
        return (struct low_clock){0};

    double highest = MAX(clock->max, stated ? stated->changes[0].value : 0);
    return (struct low_clock){sensor_time_below(clock, subject->model->active, FALL_TO_SHARE * highest),
                              highest};
}

static struct low_clock lowest_bpu_clock(const struct subject *subject)
{
    struct low_clock lowest = {0};

    for (int core = 0; core < CORE_LIMIT; core++) {
        struct low_clock clock = find_low_clock(subject, "BPU", core);

        if ((subject->cores & 1U << core) && clock.highest > 0 && clock.below.share >= lowest.below.share)
            lowest = clock;
    }
    return lowest;
}

static void add_low_clock(struct subject *subject, const char *part, struct low_clock clock, bool is_main)
{
    char **text = &subject->finding->text;
    double hottest = 0;

    add_reason(subject, REASON_THROTTLED, is_main);
    text_append(text, " The %s clock was at %.0f of %.0f MHz", part, clock.below.mean, clock.highest);
    if (clock.below.share < 0.99)
        text_append(text, " for %s of the time", format_percent(100 * clock.below.share).text);
    array_for_each(sensor, &subject->report->sensors.list) {
        if ((*sensor)->kind == SENSOR_TEMPERATURE && (*sensor)->selected)
            hottest = MAX(hottest, (*sensor)->max);
    }
    if (hottest >= HOT_CELSIUS)
        text_append(text, ", probably because the board is hot (%.0f C)", hottest);
    text_append(text, ".");
}

static void explain_bpu_clock(struct subject *subject)
{
    const struct finding *finding = subject->finding;
    struct low_clock clock = lowest_bpu_clock(subject);
    bool has_core =
        !finding_has_reason(finding, REASON_STARVED) && !finding_has_reason(finding, REASON_UNSEEN_PROCESS);

    if (clock.below.share >= STEADY_SHARE && clock.below.mean > 0)
        add_low_clock(subject, "BPU", clock, finding->limit == LIMIT_BPU && has_core);
}

/* A governor slows idle CPUs, so this counts only if work on a CPU is the limit and all CPUs are slow. */
static void explain_cpu_clock(struct subject *subject)
{
    const struct finding *finding = subject->finding;
    struct low_clock least = {0};

    if (finding->limit != LIMIT_CPU_OPERATORS &&
        !(finding->reason_count && finding->reasons[0] == REASON_OWN_CODE))
        return;
    for (int policy = 0; policy < CPU_POLICY_LIMIT; policy++) {
        struct low_clock clock = find_low_clock(subject, "CPU", policy);

        if (clock.highest > 0 && (least.highest == 0 || clock.below.share < least.below.share))
            least = clock;
    }
    if (least.below.share >= FULL)
        add_low_clock(subject, "CPU", least, false);
}

static bool explain_unseen_process(struct subject *subject)
{
    const struct steady_counts *counts = &subject->model->steady;

    if (counts->estimated < LEAST_TASKS || counts->overlong < STEADY_SHARE * counts->estimated ||
        subject->model->split_partial < counts->estimated / 2 ||
        (subject->drifts && subject->drift.value == PART_BPU))
        return false;

    struct low_clock clock = lowest_bpu_clock(subject);
    double estimate_ns = counts->estimate_ns / counts->estimated;
    double bpu_ns = counts->estimated_bpu_ns / counts->estimated;
    double slowdown = clock.below.mean > 0 ? clock.highest / clock.below.mean : 1;
    if (bpu_ns < 2 * slowdown * estimate_ns + LEAST_UNSEEN_NS)
        return false;

    if (subject->finding->limit == LIMIT_BPU) {
        start_over(subject, REASON_UNSEEN_PROCESS);
        finding_set_next(subject->finding, copy_text("sudo bputraced list"));
    }
    finding_add_reason(subject->finding, REASON_UNSEEN_PROCESS);
    text_append(&subject->finding->text,
                " Another process probably holds the core: a task takes %s there, %s times the compiler's "
                "estimate of %s, and this capture cannot see the work of every process.",
                format_time(bpu_ns).text, format_figure(bpu_ns / estimate_ns).text,
                format_time(estimate_ns).text);
    if (clock.highest == 0 && bpu_ns < LOW_CLOCK_SLOWDOWN * estimate_ns)
        text_append(&subject->finding->text,
                    " A low BPU clock would look the same, and the clock was not read.");
    return true;
}

/* UCP gives no estimate, so the model's own fastest task must stand in for it. */
static void explain_untraced_user(struct subject *subject)
{
    const struct sensor *users = sensors_find(&subject->report->sensors, UNTRACED_USERS_SENSOR);
    double fastest_ns = subject->model->counters.parts[PART_BPU].min;
    bool is_slowed = subject->bpu_ns >= 2 * fastest_ns + LEAST_UNSEEN_NS;

    if (subject->model->steady.estimated || subject->finding->limit != LIMIT_BPU || !users ||
        !users->selected || sensor_time_below(users, subject->model->active, 1).share > 1 - STEADY_SHARE)
        return;
    if (is_slowed)
        start_over(subject, REASON_UNSEEN_PROCESS);
    finding_add_reason(subject->finding, REASON_UNSEEN_PROCESS);
    finding_set_next(subject->finding, copy_text("sudo bputraced list"));
    if (is_slowed)
        text_append(
            &subject->finding->text,
            " Another process probably holds the core: a task takes %s there, but the fastest took %s.",
            format_time(subject->bpu_ns).text, format_time(fastest_ns).text);
    text_append(&subject->finding->text, " A process that is not traced has the BPU open, and a wait for its "
                                         "work would count as this model's time on the BPU.");
}

static void explain_unseen_work(struct subject *subject)
{
    const struct model *model = subject->model;
    const struct histogram *schedule = &model->counters.parts[PART_SCHEDULE];
    struct finding *finding = subject->finding;
    double schedule_ns = histogram_mean(schedule), wait_ns = histogram_mean(&model->cpu_wait);
    /* Unless a wait for a CPU matters, the figure is the table's. */
    double unseen_ns = schedule_ns - (wait_ns > schedule_ns / 20 ? wait_ns : 0);
    bool overlaps = model->counters.latency.sum > 1.1 * model->in_flight.total;

    /* Work takes its time in every task. Waits for a CPU, or for the thread of an operator, come and go. */
    if (schedule->count < LEAST_TASKS || subject->busy >= FULL ||
        unseen_ns < MAX(LEAST_UNSEEN_NS, UNSEEN_WORK_SHARE * subject->latency_ns) ||
        histogram_percentile(schedule, 10) < MAX(LEAST_UNSEEN_NS, unseen_ns / 2) ||
        (overlaps && model->counters.parts[PART_CPU].sum > 0))
        return;

    if (finding->limit == LIMIT_RUNTIME) {
        finding_set_main_reason(finding, REASON_UNSEEN_WORK);
        return;
    }

    bool is_main = finding->limit == LIMIT_BPU;
    if (is_main) {
        start_over(subject, REASON_UNSEEN_WORK);
        text_append(&finding->text, " A task runs on the BPU for %s, but the BPU is only %s.",
                    format_time(subject->bpu_ns).text,
                    format_busy(subject->report, subject->cores, subject->busy).text);
        finding_set_next(finding, finding_flame_command(subject->report, "", model->pid, 0));
    }
    finding_add_reason(finding, REASON_UNSEEN_WORK);
    text_append(&finding->text,
                " Each task spends %s in the runtime that no probe explains, probably in work on a CPU, such "
                "as converting layouts.",
                format_time(unseen_ns).text);
    if (is_main && subject->busy > 0)
        add_gain(subject, "Without that",
                 MIN(1 / subject->busy, subject->cycle_ns / MAX(subject->cycle_ns - unseen_ns, 1)));
}

/* A core is known from its runs, or from the driver's load, which also counts what we do not trace. */
static bool is_idle(const struct subject *subject, int core)
{
    const struct core_use *use = &subject->report->cores.use[core];
    char name[48];

    snprintf(name, sizeof(name), "BPU %d load, by the driver (%%)", core);
    const struct sensor *load = sensors_find(&subject->report->sensors, name);

    if (use->busy_ns > IDLE * model_time_in_use(subject->model))
        return false;
    return load ? sensor_time_below(load, subject->model->active, 100 * IDLE).share >= 1 - STEADY_SHARE
                : use->seen;
}

static void explain_idle_core(struct subject *subject)
{
    struct finding *finding = subject->finding;
    int idle = NO_CORE;

    /* Another core helps only tasks that wait for one. */
    if (finding->limit != LIMIT_BPU || !subject->own || subject->busy < FULL ||
        subject->queue_ns < STEADY_SHARE * subject->bpu_ns)
        return;
    for (int core = CORE_LIMIT; core-- > 0;)
        idle = !(subject->cores & 1U << core) && is_idle(subject, core) ? core : idle;
    if (idle == NO_CORE)
        return;

    double in_use_ns = model_time_in_use(subject->model);
    double room_ns = in_use_ns - subject->report->cores.use[idle].busy_ns;
    double gain = MIN(1 + room_ns / MAX(core_user_busy_ns(subject->own), 1),
                      subject->cycle_ns / MAX(subject->cycle_ns - subject->queue_ns, 1));

    start_over(subject, REASON_IDLE_CORE);
    finding_add_reason(finding, REASON_CORE_BUSY);
    text_append(&finding->text,
                " The BPU limits it (%s where it runs), but core %d is idle: a task runs for %s and waits "
                "%s for a core.",
                format_busy(subject->report, subject->cores, subject->busy).text, idle,
                format_time(subject->bpu_ns).text, format_time(subject->queue_ns).text);
    add_gain(subject, "If its tasks may use that core too", gain);
}

static bool explain_leak(struct subject *subject)
{
    const struct model *model = subject->model;
    uint64_t refused = model->steady.refused_as_full;
    /* A program that leaks from its start can fill the runtime and exit at once. */
    bool never_releases = refused && model->never_released >= FULL * (model->counters.tasks - model->refused);
    uint64_t leaked = never_releases ? model->never_released : model->steady.leaked;

    if (leaked < LEAST_LEAKED || subject->report->lost_events)
        return false;
    if (refused) {
        start_over(subject, REASON_LEAK);
        subject->finding->limit = LIMIT_APPLICATION;
    }
    finding_add_reason(subject->finding, REASON_LEAK);
    text_append(&subject->finding->text, " The program probably leaks task handles: %s were never released",
                format_counted(leaked, "task", "tasks").text);
    if (refused)
        text_append(&subject->finding->text, ", and the runtime refused %s because it had too many tasks.",
                    format_counted(refused, "submit", "submits").text);
    else
        text_append(&subject->finding->text,
                    ", although their work was done. The runtime refuses new tasks when it has too many.");
    return true;
}

static double rate_over(uint64_t count, struct span span)
{
    return (double)elapsed(1, count) * NS_PER_S / MAX(span_length(span), 1);
}

static void explain_backlog(struct subject *subject)
{
    const struct model *model = subject->model;
    const struct drift *drift = &subject->drift;
    const struct trend *trend = &model->trend;
    char **text = &subject->finding->text;
    uint64_t refused = model->steady.refused_as_full;
    bool grows = subject->drifts && drift->value != PART_BPU && drift->value != TREND_OWN_CODE &&
                 drift->in_flight_to >= MAX(2 * drift->in_flight_from, drift->in_flight_from + 2);
    /* Its own tasks must be what fills the runtime. */
    bool overflows = refused >= LEAST_TASKS && refused >= model->counters.tasks / 20 &&
                     model->counters.latency.sum >= 4.0 * model_time_in_use(model);

    if (!grows && !overflows)
        return;
    finding_set_main_reason(subject->finding, REASON_BACKLOG);
    text_append(text, " It has a backlog: more is submitted than completes.");
    if (overflows)
        text_append(text, " The runtime refused %s of %s because it had too many tasks; %s/s completed.",
                    format_count(refused).text,
                    format_counted(model->counters.tasks, "submit", "submits").text,
                    format_figure(model_rate_in_use(model)).text);
    else
        text_append(text, " Tasks come at %s/s and complete at %s/s.",
                    format_figure(rate_over(trend->count, trend->starts)).text,
                    format_figure(rate_over(trend->count, trend->results)).text);
    if (grows)
        text_append(text, " The latency grew from %s to %s.", format_time(drift->latency_from_ns).text,
                    format_time(drift->latency_to_ns).text);
}

void steady_explain(struct finding *finding, const struct evidence *evidence)
{
    struct subject subject = subject_of(finding, evidence->report, evidence->model);

    subject.evidence = evidence;
    /* These may start the text over, so they come first. */
    if (!explain_starved(&subject) && !explain_unseen_process(&subject)) {
        explain_idle_core(&subject);
        explain_unseen_work(&subject);
        explain_untraced_user(&subject);
    }
    explain_bpu_clock(&subject);
    explain_cpu_clock(&subject);
    if (!explain_leak(&subject))
        explain_backlog(&subject);
}

bool steady_finding_make(struct finding *finding, const struct report *report, const struct model *model)
{
    struct subject subject = subject_of(finding, report, model);

    *finding = (struct finding){
        .text = format_text("%s had %s in %s.", model->name,
                            format_counted(model->counters.latency.count, "result", "results").text,
                            format_time(report->length_ns).text),
        .next = copy_text("sudo bputraced top"),
        .limit = LIMIT_APPLICATION,
    };
    if (explain_starved(&subject) || explain_leak(&subject))
        return true;
    finding_free(finding);
    return false;
}
