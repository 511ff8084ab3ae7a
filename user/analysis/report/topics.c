#include "analysis/report/topics.h"

#include <stdlib.h>

#include "lib/base/columns.h"

#define TOPIC_WIDTH 22
#define NODE_WIDTH 20

static void print_percentile(FILE *to, const struct histogram *time, unsigned percent)
{
    fprintf(to, " %6s",
            time->count ? format_figure((double)histogram_percentile(time, percent) / NS_PER_MS).text : "-");
}

static void print_topic(FILE *to, const struct topic *topic)
{
    bool is_long = printed_width(topic->name) > TOPIC_WIDTH;

    if (is_long)
        print_folded(to, topic->name, 0, 0);
    print_cell(to, is_long ? "" : topic->name, TOPIC_WIDTH);
    fprintf(to, " %5s %7s %7s %6s", format_figure(topic_rate(topic)).text,
            topic->published ? format_count(topic->published).text : "-",
            topic->taken ? format_count(topic->taken).text : "-",
            topic->taken ? format_count(topic->missed).text : "-");
    print_percentile(to, &topic->transport, 50);
    print_percentile(to, &topic->transport, 99);
    print_percentile(to, &topic->callback, 50);
    print_percentile(to, &topic->callback, 99);
    fputc('\n', to);
}

void topics_print(const struct report *report, FILE *to, size_t limit)
{
    size_t count = report->topics.list.count;

    if (count)
        fprintf(to, "\n%65s%14s\n%-*s    /s    sent   taken missed    p50    p99    p50    p99\n",
                "transport, ms", "callback, ms", TOPIC_WIDTH, "TOPIC");
    for (size_t i = 0; i < MIN(count, limit); i++)
        print_topic(to, report->topics.list.items[i]);
    if (count > limit)
        fprintf(to, "  and %s more\n", format_count(count - limit).text);
}

void callbacks_print(const struct report *report, FILE *to)
{
    if (report->topics.callbacks.count)
        fprintf(to, "\n%-*s %-*s   CALLS    p50    p99    max\n", NODE_WIDTH, "NODE", TOPIC_WIDTH + 7,
                "CALLBACK, ms");
    array_for_each(entry, &report->topics.callbacks) {
        const struct callback_stats *callback = *entry;

        print_cell(to, node_name(report, callback->pid), NODE_WIDTH);
        fputc(' ', to);
        print_cell(to, callback->name, TOPIC_WIDTH + 7);
        fprintf(to, " %7s", format_count(callback->time.count).text);
        print_percentile(to, &callback->time, 50);
        print_percentile(to, &callback->time, 99);
        print_percentile(to, &callback->time, 100);
        fputc('\n', to);
    }
}

static void json_topic(struct json_writer *json, const struct topic *topic, const struct report *named)
{
    json_open(json, NULL, '{');
    json_text(json, "name", topic->name);
    json_integer(json, "published", topic->published);
    json_integer(json, "taken", topic->taken);
    json_integer(json, "paired", topic->paired);
    json_integer(json, "missed", topic->missed);
    json_number(json, "per_second", topic_rate(topic));
    json_spread(json, "transport", &topic->transport);
    json_spread(json, "queued", &topic->queued);
    json_spread(json, "callback", &topic->callback);
    if (topic->published)
        json_text(json, "publisher", node_name(named, topic->publisher));
    json_open(json, "subscribers", '[');
    array_for_each(subscriber, &topic->subscribers) {
        json_open(json, NULL, '{');
        json_text(json, "node", node_name(named, subscriber->pid));
        json_integer(json, "pid", subscriber->pid);
        json_integer(json, "taken", subscriber->taken);
        json_integer(json, "missed", subscriber->missed);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

void json_topics(struct json_writer *json, const struct report *report, const struct report *named)
{
    json_open(json, "topics", '[');
    array_for_each(topic, &report->topics.list)
        json_topic(json, *topic, named);
    json_close(json, ']');
    json_open(json, "callbacks", '[');
    array_for_each(callback, &report->topics.callbacks) {
        json_open(json, NULL, '{');
        json_text(json, "node", node_name(named, (*callback)->pid));
        json_integer(json, "pid", (*callback)->pid);
        json_text(json, "name", (*callback)->name);
        json_integer(json, "count", (*callback)->time.count);
        json_spread_members(json, &(*callback)->time);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void topics_add_notes(const struct report *report, sentence_list *notes)
{
    const struct topics *topics = &report->topics;
    const struct callback_stats *guessed = NULL;
    const struct topic *unpaired = NULL;

    array_for_each(callback, &topics->callbacks)
        guessed = (*callback)->is_guess ? *callback : guessed;
    array_for_each(topic, &topics->list)
        unpaired = !unpaired && (*topic)->transport.count && !(*topic)->paired ? *topic : unpaired;
    if (topics->intra_process_callbacks)
        *array_append(notes) =
            format_text("%s delivered within a process. ROS shows only their callbacks, so they are in no "
                        "topic, and no stamp "
                        "ties them to a frame.",
                        format_counted(topics->intra_process_callbacks, "message was", "messages were").text);
    if (guessed)
        *array_append(notes) = format_text("%s reports no callbacks, as with rclpy. We count all from a take "
                                           "to the executor's next step as its "
                                           "callback, and do not see timers.",
                                           node_name(report, guessed->pid));
    if (unpaired)
        *array_append(notes) = format_text("The publisher of %s was not traced. If it is on another machine, "
                                           "the transport time is only as exact "
                                           "as the two clocks.",
                                           unpaired->name);
}
