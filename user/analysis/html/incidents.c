/* The list of incidents, each with the tasks that it delayed. */
#include <inttypes.h>
#include <stdlib.h>

#include "analysis/html/incident_list.h"
#include "analysis/html/sections.h"
#include "analysis/html/waterfall.h"
#include "analysis/incidents/allocations.h"
#include "lib/base/units.h"

/* Beyond these a page would be slow to load; the rest are listed. */
#define TIMELINES_DRAWN 100
#define STALLS_OPEN 3
#define VICTIMS_IN_SUMMARY 3

static int by_delay(const void *left, const void *right)
{
    const struct delayed_task *task = left, *other = right;

    return (task->delay_ns < other->delay_ns) - (task->delay_ns > other->delay_ns);
}

/* The same count as in the incident's sentence. */
static uint64_t victim_count(const struct incident *incident)
{
    return elapsed(incident->repeats, incident->delayed_count);
}

/* Those from place `from` to before place `to`, with the longest delay first. */
static void write_victims(const struct incident *incident, size_t from, size_t to, struct output *output)
{
    struct delayed_task tasks[DELAYED_LIMIT];
    size_t count = 0, known = victim_count(incident);

    array_for_each(task, &incident->delayed) {
        if (!task->is_repeat)
            tasks[count++] = *task;
    }
    known = MIN(known, count);
    to = MIN(to, known);
    if (from >= to)
        return;
    qsort(tasks, count, sizeof(*tasks), by_delay);
    output_printf(output, " <span class=victims>%s: ", from ? "Also delayed" : "Delayed");
    for (size_t i = from; i < to; i++) {
        write_marked_up(output, i > from ? ", " : "", tasks[i].model->name, "");
        output_printf(output, " #%" PRId64, tasks[i].id);
        if (tasks[i].delay_ns)
            output_printf(output, " by %s", format_time(tasks[i].delay_ns).text);
    }
    if (to < victim_count(incident))
        output_printf(output, ", and %s more", format_count(victim_count(incident) - to).text);
    output_printf(output, "</span>");
}

static void write_sentence(const struct report *report, const struct listed_incident *listed,
                           struct output *output)
{
    const struct incident *incident = listed->incident;
    char *text = incident_text(incident);

    output_printf(output, "<span class=number>%zu.</span> <time>%s</time> <b>%s</b> ", listed->number,
                  incident_time(report, incident).text, cause_name(incident->culprit.cause));
    write_marked_up(output, "", text, "");
    write_victims(incident, 0, VICTIMS_IN_SUMMARY, output);
    free(text);
}

struct like_errors {
    uint64_t count, tasks;
    const struct incident *first, *last;
};

static struct like_errors count_like(const listed_incidents *list, const struct listed_incident *head)
{
    struct like_errors like = {.first = head->incident, .last = head->incident};

    array_for_each(listed, list) {
        const struct incident *incident = listed->incident;

        if (listed->entry != head->number)
            continue;
        like.count++;
        like.tasks += 1 + incident->repeats;
        like.first = incident->place < like.first->place ? incident : like.first;
        like.last = incident->place > like.last->place ? incident : like.last;
    }
    return like;
}

static bool errors_were_left_out(const struct incidents *incidents)
{
    return incidents->left_out > incidents->reserve.count && incidents->kept.count &&
           incidents->kept.items[incidents->kept.count - 1]->culprit.cause == CAUSE_ERROR;
}

static void write_count(const struct report *report, const struct like_errors *like, struct output *output)
{
    output_printf(output, " <span class=count>This happened <b>%s%s times</b> from %s to %s",
                  errors_were_left_out(&report->detector.incidents) ? "at least " : "",
                  format_count(like->count).text, incident_time(report, like->first).text,
                  incident_time(report, like->last).text);
    if (like->tasks > like->count && !is_failed_allocation(&like->first->culprit))
        output_printf(output, ", to %s tasks", format_count(like->tasks).text);
    output_printf(output, "</span>");
}

static void write_entry(const struct report *report, const listed_incidents *list,
                        const struct listed_incident *head, struct output *output)
{
    const struct incident *incident = head->incident;
    struct like_errors like = count_like(list, head);
    bool drawn = !is_failed_allocation(&incident->culprit) && head->rank < TIMELINES_DRAWN,
         folds = drawn || like.count > 1;
    bool open = incident->culprit.cause != CAUSE_ERROR && head->rank < STALLS_OPEN;

    output_printf(output, "<%s class=incident id=incident-%zu%s>%s", folds ? "details" : "p", head->number,
                  open ? " open" : "", folds ? "<summary>" : "");
    write_sentence(report, head, output);
    if (like.count > 1)
        write_count(report, &like, output);
    output_printf(output, "</%s>\n", folds ? "summary" : "p");
    if (drawn) {
        if (incident->timeline)
            write_timeline(report, incident, output);
        if (incident->frame_count && incident->culprit.cause >= CAUSE_GAP)
            write_waterfall(&incident->frame.copy->frame, span_length(incident->frame.span), output);
        write_victims(incident, VICTIMS_IN_SUMMARY, DELAYED_LIMIT, output);
    }
    array_for_each(listed, list) {
        if (listed == head || listed->entry != head->number)
            continue;
        output_printf(output, "<p class=like id=incident-%zu>", listed->number);
        write_sentence(report, listed, output);
        output_printf(output, "</p>\n");
    }
    if (folds)
        output_printf(output, "</details>\n");
}

void write_incidents(const struct report *report, struct output *output)
{
    listed_incidents list = list_incidents(report);
    uint64_t more = elapsed(list.count, incidents_count(&report->detector.incidents));

    output_printf(output, "<section id=incidents><h2>Incidents %s\n",
                  list.count ? "<span>worst first <span class='key task'>in flight</span> "
                               "<span class='key queue'>queued</span> <span class='key bpu'>on the BPU"
                               "</span> <span class='key cpu'>CPU operator</span></span></h2>\n"
                               "<p class=hint>\"Usual\" is the median of the model's tasks, or of the "
                               "frames, around that time. "
                               "A delay is the time above it.</p>"
                             : "<span>none</span></h2>");
    array_for_each(listed, &list) {
        if (heads_entry(listed))
            write_entry(report, &list, listed, output);
    }
    if (more)
        output_printf(output, "<p>and %s more</p>\n", format_count(more).text);
    output_printf(output, "</section>\n");
    free(list.items);
}
