/* The finding when Python threads wait for the interpreter's lock. */
#include <stdlib.h>

#include "analysis/report/explain.h"
#include "analysis/report/functions.h"

/* A smaller share of a thread's time is no reason. */
#define REASON_SHARE 0.2
/* A loop that sleeps this much of its time for other causes is not held back by the GIL. */
#define SPARE_SHARE 0.15
/* With a busier BPU, nothing is gained without the GIL. */
#define FULL_BPU 0.95

struct gil_sum {
    double ns, holder_asleep_ns;
    struct track holder; /* of the longest waits */
    bool holders_are_waiters;
};

static struct gil_sum sum_waits(const struct thread_set *waiters)
{
    struct gil_sum sum = {0};
    double longest_ns = 0, own_ns = 0;

    array_for_each(wait, &waiters->report->gil_waits) {
        struct track holder = {wait->waiter.pid, wait->holder};

        if (!thread_set_has(waiters, wait->waiter))
            continue;
        sum.ns += wait->ns;
        sum.holder_asleep_ns += wait->holder_asleep_ns;
        own_ns += wait->holder && thread_set_has(waiters, holder) ? wait->ns : 0;
        if (wait->holder && wait->ns > longest_ns) {
            longest_ns = wait->ns;
            sum.holder = holder;
        }
    }
    sum.holders_are_waiters = own_ns > sum.ns / 2;
    return sum;
}

/*
 * The mean for one task. A thread that starts another for each task waits for the GIL during that task, but
 * loses nothing by it: it would wait for the task anyway.
 */
static double loop_wait_ns(const struct evidence *evidence, const struct gil_sum *sum)
{
    if (!evidence->loop.threads)
        return 0;
    return MIN(sum->ns / MAX(evidence->model->counters.tasks, 1), evidence->loop.outside_ns);
}

static void add_holder_and_advice(struct finding *finding, const struct evidence *evidence,
                                  const struct gil_sum *sum)
{
    const struct report *report = evidence->report;
    double asleep = percent_of(sum->holder_asleep_ns, sum->ns);

    finding_add_reason(finding, REASON_GIL);
    if (!sum->holder.thread)
        return;
    if (sum->holders_are_waiters) {
        text_append(&finding->text, " They take turns in holding it");
    } else {
        text_append(&finding->text, " It was held mostly by ");
        add_other_thread(&finding->text, report, sum->holder);
    }
    if (asleep >= 100 * REASON_SHARE)
        text_append(&finding->text, ", and for %s of that wait the holder slept in a native call",
                    format_percent(asleep).text);
    text_append(&finding->text, ".");
    if (asleep >= 50 && table_get(&report->callers.by_thread, sum->holder.pid, sum->holder.thread))
        text_append(
            &finding->text,
            " The vendor's pyeasy_dnn keeps the GIL through an inference in this way. More threads do not "
            "help: use processes (multiprocessing), or a binding that releases the GIL.");
    else if (asleep >= 50)
        text_append(&finding->text, " More threads do not help: move that call into a process of its own "
                                    "(multiprocessing), or use a binding that releases the GIL.");
    else
        text_append(
            &finding->text,
            " Only one thread at a time can run Python code, so more threads do not help: use processes "
            "(multiprocessing), or NumPy and OpenCV calls, most of which release the GIL.");
}

static void add_loop_wait(struct finding *finding, const struct evidence *evidence, const struct gil_sum *sum,
                          bool is_main)
{
    add_culprit(finding, evidence, "Python's GIL limits it", is_main);
    add_callers(finding, evidence);
    text_append(&finding->text, " waits at least");
    add_share_of_cycle(finding, evidence, loop_wait_ns(evidence, sum));
    text_append(&finding->text, " for it.");
    add_holder_and_advice(finding, evidence, sum);
}

static bool has_other_time_to_spare(const struct loop *loop, double wait_ns)
{
    return loop_has_time_to_spare(loop) && loop->asleep_ns - wait_ns >= SPARE_SHARE * loop->cycle_ns;
}

bool explain_gil(struct finding *finding, const struct evidence *evidence, bool is_main)
{
    const struct loop *loop = &evidence->loop;
    struct thread_set threads = loop_threads(loop, evidence->report);
    struct gil_sum sum = sum_waits(&threads);
    double wait_ns = loop_wait_ns(evidence, &sum);

    if (wait_ns <= loop->outside_ns / 2 || has_other_time_to_spare(loop, wait_ns))
        return false;
    add_loop_wait(finding, evidence, &sum, is_main);
    if (sum.holders_are_waiters && sum.holder_asleep_ns < sum.ns / 2) {
        char *of_what =
            format_text("the %s that a thread runs for each task", format_time(loop->running_ns).text);

        finding_add_reason(finding, REASON_OWN_CODE);
        add_hottest_function(&finding->text, &threads, loop->running_ns, of_what);
        free(of_what);
    }
    add_reach(finding, "Without that wait", rate_on_free_time(evidence, wait_ns), is_main);
    suggest_flame(finding, evidence, " --off-cpu", false);
    return true;
}

/* The thread that waits longest for a GIL that the loop holds; all zeros if there is none. */
static struct track find_delayed_thread(const struct thread_set *loop)
{
    const struct gil_wait *longest = NULL;

    array_for_each(wait, &loop->report->gil_waits) {
        if (!thread_set_has(loop, wait->waiter) &&
            thread_set_has(loop, (struct track){wait->waiter.pid, wait->holder}) &&
            (!longest || wait->ns > longest->ns))
            longest = wait;
    }
    return longest ? longest->waiter : (struct track){0};
}

/* The loop sleeps until another thread has work for it, and that thread cannot run during the loop's tasks.
 */
static void add_delayed_thread(struct finding *finding, const struct evidence *evidence, struct track thread)
{
    const struct hotspot *sleep = evidence->loop.places[SLEEP_BLOCKED].hotspot;
    struct gil_sum sum = sum_waits(&(struct thread_set){evidence->report, &thread, 1, true});
    double share = MIN(100, percent_of(sum.ns, model_time_in_use(evidence->model)));

    if (share < 100 * REASON_SHARE)
        return;
    text_append(&finding->text, " Meanwhile, ");
    add_other_thread(&finding->text, evidence->report, thread);
    text_append(&finding->text, " waits for Python's GIL for at least %s of its time.",
                format_percent(share).text);
    add_holder_and_advice(finding, evidence, &sum);
    if (finding->reasons[0] == REASON_BLOCKED &&
        (evidence->loop.feeder.is_limit || (sleep && sleep->wait == WAIT_QUEUE)))
        finding_set_main_reason(finding, REASON_GIL);
}

void add_gil_waits(struct finding *finding, const struct evidence *evidence)
{
    const struct loop *loop = &evidence->loop;
    struct thread_set threads = loop_threads(loop, evidence->report);
    struct gil_sum sum = sum_waits(&threads);
    double wait_ns = loop_wait_ns(evidence, &sum);

    if (finding_has_reason(finding, REASON_GIL))
        return;
    if (loop->feeder.is_limit)
        add_delayed_thread(finding, evidence, loop->feeder.track);
    else if (finding->limit == LIMIT_APPLICATION && finding_has_reason(finding, REASON_BLOCKED))
        add_delayed_thread(finding, evidence, find_delayed_thread(&threads));
    if (!finding_has_reason(finding, REASON_GIL) && wait_ns >= REASON_SHARE * loop->cycle_ns &&
        !has_other_time_to_spare(loop, wait_ns) && (finding->limit != LIMIT_BPU || evidence->busy < FULL_BPU))
        add_loop_wait(finding, evidence, &sum, false);
}
