#include "analysis/report/loop_samples.h"

#include <string.h>

/* Less than this was sampled too briefly to be divided. */
#define LEAST_SAMPLED_NS (20 * NS_PER_MS)
#define LEAST_STATE_POLLS 10
/* A feeder that has no more than this of its time to spare is the limit. */
#define FEEDER_SPARE_SHARE 0.1
/* One that does little else than sleep for a fixed time probably does so to set the rate. */
#define FEEDER_WORK_SHARE 0.25

struct thread_set loop_threads(const struct loop *loop, const struct report *report)
{
    return (struct thread_set){report, loop->members, loop->member_count, false};
}

struct thread_set loop_feeder(const struct loop *loop, const struct report *report)
{
    return (struct thread_set){report, &loop->feeder.track, 1, true};
}

bool thread_set_has(const struct thread_set *set, struct track track)
{
    for (size_t i = 0; i < set->count; i++) {
        if (set->tracks[i].pid == track.pid && set->tracks[i].thread == track.thread)
            return true;
    }
    return false;
}

double thread_set_time(const struct thread_set *set, const struct hotspot *hotspot, enum hotspot_state state)
{
    if (hotspot->state != state || !thread_set_has(set, hotspot->track))
        return 0;
    return set->with_tasks ? hotspot->ns : hotspot->outside_ns;
}

double thread_set_total(const struct thread_set *set, enum hotspot_state state)
{
    double ns = 0;

    array_for_each(hotspot, &set->report->hotspots.list)
        ns += thread_set_time(set, *hotspot, state);
    return ns;
}

/* The thread that starts one for each task sleeps through the tasks. Of several, take the busiest. */
static struct track find_starter(const struct report *report, uint32_t pid)
{
    struct track best = {0};
    double most_ns = -1;

    array_for_each(entry, &report->hotspots.list) {
        const struct hotspot *sleep = *entry;

        if (sleep->track.pid != pid || sleep->state != HOTSPOT_ASLEEP)
            continue;

        struct thread_set outside = {report, &sleep->track, 1, false}, all = {report, &sleep->track, 1, true};
        double running_ns = thread_set_total(&outside, HOTSPOT_RUNNING);
        double in_tasks_ns = elapsed(sleep->outside_ns, sleep->ns);
        bool waits_for_tasks = (sleep->wait == WAIT_BLOCKING || sleep->wait == WAIT_QUEUE) &&
                               in_tasks_ns > thread_set_total(&all, HOTSPOT_RUNNING) - running_ns &&
                               in_tasks_ns >= LEAST_SAMPLED_NS;
        if (waits_for_tasks && running_ns > most_ns) {
            most_ns = running_ns;
            best = sleep->track;
        }
    }
    return best;
}

static void take_states(struct loop *loop, const struct report *report)
{
    struct track starter = loop->threads ? (struct track){0} : find_starter(report, loop->caller->pid);

    if (starter.thread)
        loop->members[loop->member_count++] = starter;

    struct thread_set set = loop_threads(loop, report);
    double asleep_ns = thread_set_total(&set, HOTSPOT_ASLEEP);
    double waiting_ns = thread_set_total(&set, HOTSPOT_PREEMPTED);
    double all_ns = thread_set_total(&set, HOTSPOT_RUNNING) + waiting_ns + asleep_ns;
    if (all_ns < LEAST_SAMPLED_NS)
        return;
    if (starter.thread) {
        /* While the short-lived threads run, their starter sleeps. */
        struct track others = {starter.pid, 0};

        asleep_ns -= MIN(asleep_ns,
                         thread_set_total(&(struct thread_set){report, &others, 1, false}, HOTSPOT_RUNNING));
        loop->members[loop->member_count++] = others;
    }
    loop->has_states = loop->states_are_sampled = loop->wakeups_unseen = true;
    loop->waiting_ns = loop->outside_ns * waiting_ns / all_ns;
    loop->asleep_ns = loop->outside_ns * asleep_ns / all_ns;
    loop->running_ns = MAX(0, loop->outside_ns - loop->waiting_ns - loop->asleep_ns);
}

static void find_hidden_waits(struct loop *loop, const struct report *report)
{
    struct thread_set set = loop_threads(loop, report);
    double polls = 0, runnable = 0;

    array_for_each(hotspot, &report->hotspots.list) {
        double share = thread_set_time(&set, *hotspot, HOTSPOT_ASLEEP) / MAX((*hotspot)->ns, 1);

        polls += share * (*hotspot)->polls;
        runnable += share * (*hotspot)->runnable;
    }
    if (polls < LEAST_STATE_POLLS)
        return;
    loop->wakeups_unseen = false;
    loop->waiting_ns += loop->asleep_ns * runnable / polls;
    loop->asleep_ns -= loop->asleep_ns * runnable / polls;
}

void loop_sample_states(struct loop *loop, const struct report *report)
{
    if (!loop->has_states)
        take_states(loop, report);
    if (loop->has_states && loop->wakeups_unseen)
        find_hidden_waits(loop, report);
    if (loop->has_states)
        loop->idle_ns = loop->asleep_ns;
}

/* From what is sure: the call, or else the lengths of the sleeps in it. */
static enum sleep_kind kind_of(const struct hotspot *sleep)
{
    if (sleep->wait == WAIT_CAMERA)
        return SLEEP_FOR_INPUT;
    return sleep->wait == WAIT_BLOCKING ? SLEEP_BLOCKED : sleep_kind_by_vote(sleep->paced, sleep->fixed);
}

static void measure_feeder(struct loop *loop, const struct report *report)
{
    struct thread_set set = loop_feeder(loop, report);
    struct loop_feeder *feeder = &loop->feeder;
    double running_ns = thread_set_total(&set, HOTSPOT_RUNNING);
    double waiting_ns = thread_set_total(&set, HOTSPOT_PREEMPTED);
    double all_ns = running_ns + waiting_ns + thread_set_total(&set, HOTSPOT_ASLEEP);
    double blocked_ns = 0, work_ns = running_ns + waiting_ns, longest_ns = 0;

    /* The time of a thread with tasks of its own is in the finding of their model. */
    if (all_ns < LEAST_SAMPLED_NS ||
        table_get(&report->callers.by_thread, feeder->track.pid, feeder->track.thread))
        return;
    array_for_each(hotspot, &report->hotspots.list) {
        double ns = thread_set_time(&set, *hotspot, HOTSPOT_ASLEEP);

        blocked_ns += kind_of(*hotspot) == SLEEP_BLOCKED ? ns : 0;
        work_ns += (*hotspot)->wait == WAIT_BLOCKING ? ns : 0;
        if (ns > longest_ns) {
            longest_ns = ns;
            feeder->sleep = (struct sleep_place){*hotspot, ns / all_ns};
        }
    }
    feeder->running = running_ns / all_ns;
    feeder->waiting = waiting_ns / all_ns;
    feeder->is_limit = running_ns + waiting_ns + blocked_ns >= (1 - FEEDER_SPARE_SHARE) * all_ns &&
                       work_ns >= FEEDER_WORK_SHARE * all_ns;
}

static bool is_same_place(const struct hotspot *one, const struct hotspot *other)
{
    return strcmp(one->stack, other->stack) == 0 && strcmp(one->call, other->call) == 0;
}

/* Of all the loop's threads at the place of `sleep`. Its `other` is the waker of most of that time, or 0. */
static struct hotspot sum_place(const struct thread_set *set, const struct hotspot *sleep)
{
    struct hotspot sum = {.wait = sleep->wait};
    double same_waker_ns = 0;

    array_for_each(entry, &set->report->hotspots.list) {
        double ns = thread_set_time(set, *entry, HOTSPOT_ASLEEP);

        if (ns <= 0 || !is_same_place(*entry, sleep))
            continue;
        sum.outside_ns += (*entry)->outside_ns;
        sum.paced += (*entry)->paced;
        sum.fixed += (*entry)->fixed;
        same_waker_ns += (*entry)->other == sleep->other ? ns : 0;
    }
    sum.other = same_waker_ns > sum.outside_ns / 2.0 ? sleep->other : 0;
    return sum;
}

static enum sleep_kind likely_kind(const struct loop *loop, const struct hotspot *sum, double share)
{
    if (kind_of(sum) != SLEEP_UNKNOWN)
        return kind_of(sum);
    /* What all sleeps tell together holds for the place where most of them are. */
    if (share > 0.5 && loop->sleep != SLEEP_UNKNOWN)
        return loop->sleep == SLEEP_BLOCKED ? SLEEP_BLOCKED : SLEEP_FOR_INPUT;
    return sum->wait == WAIT_UNKNOWN ? SLEEP_UNKNOWN : SLEEP_FOR_INPUT;
}

void loop_divide_sleep(struct loop *loop, const struct report *report)
{
    struct thread_set set = loop_threads(loop, report);
    double all_ns = thread_set_total(&set, HOTSPOT_ASLEEP);

    if (!loop->has_states || all_ns < LEAST_SAMPLED_NS)
        return;
    array_for_each(entry, &report->hotspots.list) {
        double share = thread_set_time(&set, *entry, HOTSPOT_ASLEEP) / all_ns;

        /* A starter's wait for its threads lies mostly in their tasks. The rest is their start and end. */
        if (share <= 0 || (!loop->threads && (*entry)->ns > 2 * (*entry)->outside_ns))
            continue;

        struct hotspot sum = sum_place(&set, *entry);
        enum sleep_kind kind = likely_kind(loop, &sum, sum.outside_ns / all_ns);
        struct track waker = {(*entry)->track.pid, sum.other};

        loop->sleep_ns[kind] += share * loop->asleep_ns;
        if (sum.outside_ns / all_ns > loop->places[kind].share)
            loop->places[kind] = (struct sleep_place){*entry, sum.outside_ns / all_ns};
        if (kind == SLEEP_FOR_INPUT && sum.outside_ns > all_ns / 2 && waker.thread &&
            !thread_set_has(&set, waker))
            loop->feeder.track = waker;
    }
    if (loop->feeder.track.thread)
        measure_feeder(loop, report);
}
