#include "analysis/html/incident_list.h"

#include <string.h>

static bool are_like_errors(const struct anomaly *anomaly, const struct anomaly *other)
{
    const struct past_task *task = &anomaly->task;

    return anomaly->cause == CAUSE_ERROR && other->cause == CAUSE_ERROR && task->model == other->task.model &&
           task->outcome == other->task.outcome && task->refused == other->task.refused &&
           strcmp(task->status, other->task.status) == 0;
}

static void add_incident(listed_incidents *list, const struct incident *incident, size_t entry_counts[2])
{
    struct listed_incident listed = {.incident = incident, .number = list->count + 1};
    const struct listed_incident *like = NULL;

    for (size_t i = 0; i < list->count && !like; i++) {
        if (are_like_errors(&incident->culprit, &list->items[i].incident->culprit))
            like = &list->items[i];
    }
    listed.entry = like ? like->entry : listed.number;
    listed.rank = like ? like->rank : entry_counts[incident->culprit.cause == CAUSE_ERROR]++;
    *array_append(list) = listed;
}

listed_incidents list_incidents(const struct report *report)
{
    listed_incidents list = {0};
    size_t entry_counts[2] = {0};

    array_for_each(incident, &report->detector.incidents.kept)
        add_incident(&list, *incident, entry_counts);
    array_for_each(incident, &report->detector.incidents.reserve)
        add_incident(&list, *incident, entry_counts);
    return list;
}
