/* Why messages are late: a callback keeps their executor busy, or their transport is slow. */
#include "analysis/report/topics.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/names.h"
#include "lib/base/text.h"

#define LEAST_MESSAGES 3
#define HELD_UP_SHARE 0.1
#define MISSED_SHARE 0.03
#define BUSY_SHARE 0.5
#define SLOW_TRANSPORT_NS (5 * NS_PER_MS)
#define CALLBACK_START "callback /"

const char *node_name(const struct report *report, uint32_t pid)
{
    const char *name = table_get(&report->thread_names, pid, 0);
    char text[24];

    snprintf(text, sizeof(text), "pid %u", pid);
    return name_from(name ? name : text);
}

void add_callback_name(char **text, const char *name)
{
    if (text_starts_with(name, CALLBACK_START))
        text_append(text, "the callback for %s", strchr(name, '/'));
    else if (strcmp(name, OUTSIDE_OF_CALLBACKS) == 0)
        text_append(text, "code outside of the callbacks that we see");
    else if (text_starts_with(name, "timer") || text_starts_with(name, "service "))
        text_append(text, "the callback of %s", name);
    else
        text_append(text, "%s %s", name[0] == 'i' ? "an" : "a", name);
}

static bool is_notable(const struct subscriber *subscriber, const struct blocker *blocker)
{
    return blocker->wait.count >= MAX(LEAST_MESSAGES, HELD_UP_SHARE * subscriber->taken) ||
           blocker->missed >= MAX(LEAST_MESSAGES, MISSED_SHARE * (subscriber->taken + subscriber->missed));
}

static bool is_own_callback(const struct topic *topic, const struct blocker *blocker)
{
    return text_starts_with(blocker->name, CALLBACK_START) &&
           strcmp(strchr(blocker->name, '/'), topic->name) == 0;
}

/* After a long callback, the messages that piled up also wait for each other. That is not their callback's
 * fault. */
static bool only_clears_backlog(const struct topic *topic, const struct subscriber *subscriber,
                                const struct blocker *blocker)
{
    bool has_worse = false;

    array_for_each(other, &subscriber->blockers)
        has_worse |= other->wait.sum > blocker->wait.sum;
    return has_worse && is_own_callback(topic, blocker) &&
           topic->callback.sum * topic_rate(topic) < BUSY_SHARE * NS_PER_S * topic->callback.count;
}

static void describe_blocker(const struct report *report, struct topic_finding *found)
{
    const struct subscriber *subscriber = found->subscriber;
    const struct blocker *blocker = found->blocker;
    const struct callback_stats *callback =
        topics_find_callback(&report->topics, subscriber->pid, blocker->name);
    char **text = &found->finding.text;

    finding_add_reason(&found->finding, REASON_SLOW_CALLBACK);
    text_append(text, "In %s, ", node_name(report, subscriber->pid));
    add_callback_name(text, blocker->name);
    text_append(text, " blocks the executor.");
    if (callback)
        text_append(text, " It takes %s%s, and up to %s.", callback->is_guess ? "about " : "",
                    format_time(histogram_percentile(&callback->time, 50)).text,
                    format_time(callback->time.max).text);
    text_append(text, " %s of %s messages of %s wait behind it, for %s (median).",
                format_count(blocker->wait.count).text, format_count(subscriber->taken).text,
                found->topic->name, format_time(histogram_percentile(&blocker->wait, 50)).text);
    if (blocker->missed)
        text_append(text, " %s never taken, probably because the subscription's queue was full.",
                    format_counted(blocker->missed, "more was", "more were").text);
    if (!callback)
        text_append(text, " That may be a timer of rclpy, or work between two calls of spin_some().");
    else if (is_own_callback(found->topic, blocker))
        text_append(
            text, " Shorten it, or pass its work to other threads. A QoS depth of 1 gives fresher messages.");
    else
        text_append(text, " Shorten it, or give it its own callback group in a multi-threaded executor.");
    found->finding.next = finding_flame_command(report, "", subscriber->pid, 0);
}

static void describe_transport(const struct report *report, struct topic_finding *found)
{
    const struct subscriber *subscriber = found->subscriber;
    const char *topic = found->topic->name;
    char **text = &found->finding.text;

    finding_add_reason(&found->finding, REASON_SLOW_TRANSPORT);
    text_append(text, "The transport of %s %s slow. A message needs %s (median) from its publish", topic,
                subscriber->paired ? "is" : "seems",
                format_time(histogram_percentile(&subscriber->transit, 50)).text);
    if (subscriber->paired)
        text_append(text, " in %s", node_name(report, found->topic->publisher));
    text_append(text, " to %s, not counting its wait behind callbacks.", node_name(report, subscriber->pid));
    if (subscriber->missed)
        text_append(text, " %s never taken.",
                    format_counted(subscriber->missed, "message was", "messages were").text);
    text_append(text, "%s",
                subscriber->paired ? " For large messages, try zero-copy (loaned messages) or one container. "
                                     "Full CPUs also cause this."
                                   : " Its publisher was not traced, so this may only be the difference "
                                     "between two machines' clocks.");
    found->finding.next = topic[strspn(topic, SHELL_PLAIN_CHARACTERS)]
                              ? copy_text("ros2 topic list")
                              : format_text("ros2 topic bw %s", topic);
}

/* A callback holds up all topics of its executor. One finding is enough, on the topic that suffers most. */
static void add_finding(topic_finding_list *findings, struct topic_finding found)
{
    array_for_each(other, findings) {
        if (found.blocker && other->blocker && found.blocker->name == other->blocker->name &&
            found.subscriber->pid == other->subscriber->pid) {
            *other = found.delay_ns > other->delay_ns ? found : *other;
            return;
        }
    }
    *array_append(findings) = found;
}

static void check_subscriber(topic_finding_list *findings, const struct topic *topic,
                             const struct subscriber *subscriber)
{
    double transit_ns = histogram_percentile(&subscriber->transit, 50);

    array_for_each(blocker, &subscriber->blockers) {
        if (is_notable(subscriber, blocker) && !only_clears_backlog(topic, subscriber, blocker))
            add_finding(findings, (struct topic_finding){topic, subscriber, blocker,
                                                         .delay_ns = blocker->wait.sum / subscriber->taken});
    }
    /* A late subscriber gets old messages of some topics at once, so a few tell nothing. */
    if (subscriber->transit.count >= 2 * LEAST_MESSAGES && transit_ns >= SLOW_TRANSPORT_NS &&
        topic->takes.ns > (uint64_t)transit_ns)
        add_finding(findings, (struct topic_finding){topic, subscriber, .delay_ns = transit_ns});
}

static int by_delay(const void *left, const void *right)
{
    const struct topic_finding *found = left, *other = right;

    return (found->delay_ns < other->delay_ns) - (found->delay_ns > other->delay_ns);
}

topic_finding_list topic_findings_make(const struct report *report)
{
    topic_finding_list findings = {0};

    array_for_each(topic, &report->topics.list) {
        array_for_each(subscriber, &(*topic)->subscribers) {
            if (!is_side_topic((*topic)->name))
                check_subscriber(&findings, *topic, subscriber);
        }
    }
    if (findings.count > 1)
        qsort(findings.items, findings.count, sizeof(*findings.items), by_delay);
    array_for_each(found, &findings)
        (found->blocker ? describe_blocker : describe_transport)(report, found);
    return findings;
}

void topic_findings_free(topic_finding_list *findings)
{
    array_for_each(found, findings)
        finding_free(&found->finding);
    free(findings->items);
}
