#include "analysis/top/frame.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/report/json.h"
#include "analysis/report/summary.h"
#include "analysis/report/words.h"

static char *text_of_board(const struct sensors *sensors)
{
    const struct sensor *hottest = NULL;
    char *text = NULL;

    array_for_each(sensor, &sensors->list) {
        if ((*sensor)->kind == SENSOR_TEMPERATURE && (!hottest || (*sensor)->last > hottest->last))
            hottest = *sensor;
        else if ((*sensor)->kind != SENSOR_TEMPERATURE)
            text_append(&text, "%s%s %.0f", text ? "; " : "", (*sensor)->name, (*sensor)->last);
    }
    if (hottest)
        text_append(&text, "%shottest %.0f C", text ? "; " : "", hottest->last);
    return text;
}

static char *text_of_flight(const struct live *live)
{
    const struct task *oldest = &live->flight.oldest;

    if (!live->flight.tasks)
        return copy_text("none");
    return format_text("%s; the oldest is %s #%" PRId64 " of pid %u, for %s, %s",
                       format_counted(live->flight.tasks, "task", "tasks").text, task_name(oldest),
                       oldest->id, oldest->pid, format_time(elapsed(oldest->start, live->now)).text,
                       live->flight.doing);
}

static char *text_of_incidents(const struct live *live)
{
    if (!live->incident_count)
        return copy_text("none");

    char *last = incident_text(&live->last_incident);
    char *text = format_text("%s; the last at %s: %s", format_count(live->incident_count).text,
                             incident_time(live->whole, &live->last_incident).text, last);
    free(last);
    return text;
}

void frame_print_text(const struct live *live, FILE *to)
{
    char label[32];

    snprintf(label, sizeof(label), "%.8s   ",
             format_time_of_day(report_wall_clock(live->whole, live->now)).text);
    print_and_free(to, label, summary_of_capture(live->frame));
    report_print_statistics(live->frame, to);
    fputc('\n', to);
    print_and_free(to, "BOARD      ", text_of_board(&live->whole->sensors));
    print_and_free(to, "IN FLIGHT  ", text_of_flight(live));
    print_and_free(to, "INCIDENTS  ", text_of_incidents(live));
}

static void add_oldest(const struct live *live, struct json_writer *json)
{
    const struct task *oldest = &live->flight.oldest;

    json_open(json, "oldest", '{');
    json_integer(json, "pid", oldest->pid);
    json_integer(json, "task_id", oldest->id);
    json_text(json, "model", task_name(oldest));
    json_micros(json, "age_us", elapsed(oldest->start, live->now));
    json_close(json, '}');
}

void frame_add_json(const struct live *live, struct json_writer *json)
{
    json_micros(json, "ts", live->now);
    json_text(json, "wall_clock", format_wall_clock(report_wall_clock(live->whole, live->now)).text);
    json_micros(json, "duration_us", live->frame->length_ns);
    json_integer(json, "lost_events", live->frame->lost_events);
    json_statistics(json, live->frame);
    json_open(json, "board", '{');
    array_for_each(sensor, &live->whole->sensors.list) {
        const char *alias = sensor_alias((*sensor)->name);

        json_number(json, (*sensor)->name, (*sensor)->last);
        if (alias)
            json_number(json, alias, (*sensor)->last);
    }
    json_close(json, '}');
    json_integer(json, "in_flight", live->flight.tasks);
    if (live->flight.tasks)
        add_oldest(live, json);
    json_integer(json, "incident_count", live->incident_count);
    if (live->incident_count)
        json_incident(json, "last_incident", &live->last_incident);
}
