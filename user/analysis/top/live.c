#include "analysis/top/live.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/report/frame_output.h"
#include "analysis/report/topics.h"
#include "lib/base/columns.h"
#include "lib/base/units.h"

/* A pipeline that had no frame for this long before an interval starts afresh. */
#define PIPELINE_PAUSE_NS (3 * NS_PER_S)

/* A frame is known to be abandoned only this long after it was last seen. */
#define DROPS_KNOWN_AFTER_NS (2500 * NS_PER_MS)

#define TOPIC_ROWS 8

struct in_flight {
    struct sink sink; /* takes the tasks that have not ended */
    uint64_t tasks;
    struct task oldest; /* if there are any; without its steps */
    const char *doing;
};

struct live {
    struct sink sink;
    struct report *whole;    /* finds the incidents, and knows the names and sensors */
    struct report *interval; /* since `interval_start` */
    uint64_t interval_start, now, lost_events;
    struct in_flight in_flight;
    uint64_t incident_count;
    struct incident last_incident; /* if there was any */
};

static const char *activity_of(const struct task *task)
{
    const struct step *last = task->step_count ? &task->steps[task->step_count - 1] : NULL;

    if (last && !last->end)
        return last->kind == STEP_FC ? "on the BPU or queued for it" : "in a CPU operator";
    return last ? "in the runtime, or its result is not yet taken" : "in the runtime";
}

static void take_in_flight(struct sink *sink, const struct item *item)
{
    struct in_flight *in_flight = CONTAINER_OF(sink, struct in_flight, sink);
    const struct task *task = item->task;

    /* The others have their result, and only await their release. */
    if (item->kind != ITEM_TASK || task->result || task->refused || task->release)
        return;
    if (in_flight->tasks++ && task_start_or_begin(task) >= task_start_or_begin(&in_flight->oldest))
        return;
    in_flight->doing = activity_of(task);
    in_flight->oldest = *task;
    in_flight->oldest.start = task_start_or_begin(task);
    task_set_steps(&in_flight->oldest, NULL, 0);
}

static void note_incident(void *context, const struct incident *incident)
{
    struct live *live = context;

    live->incident_count++;
    free(live->last_incident.delayed.items);
    live->last_incident = *incident;
    memset(&live->last_incident.delayed, 0, sizeof(incident->delayed));
    array_for_each(delayed, &incident->delayed)
        *array_append(&live->last_incident.delayed) = *delayed;
}

static void begin_interval(struct live *live)
{
    report_free(live->interval);
    live->interval = report_new(&(struct report_options){.whole_runs = true});
    live->interval_start = live->now;
    live->lost_events = 0;
    live->in_flight = (struct in_flight){.sink.take = take_in_flight};
    sink_send(report_sink(live->interval), ITEM_START, .start = &(struct capture_start){.time = live->now});
}

/* Frames come late and in bursts, so an interval's rate is counted from the end of the frame before it. */
static void take_frame(struct live *live, const struct item *item)
{
    const struct pipeline *so_far = pipelines_find(&live->whole->pipelines, item->frame->pipeline);

    report_sink(live->interval)->take(report_sink(live->interval), item);

    struct pipeline *pipeline = pipelines_find(&live->interval->pipelines, item->frame->pipeline);
    if (pipeline)
        pipeline->drops_unknown =
            !so_far || (so_far->latency.count &&
                        elapsed(so_far->begins.span.from, live->interval_start) < DROPS_KNOWN_AFTER_NS);
    if (!so_far || !pipeline || pipeline->latency.count != 1 || pipeline->ends.intervals ||
        !so_far->ends.span.to || elapsed(so_far->ends.span.to, live->interval_start) >= PIPELINE_PAUSE_NS ||
        item->frame->fate != FRAME_FINISHED)
        return;
    pace_add(&pipeline->begins, so_far->begins.span.to);
    pace_add(&pipeline->ends, so_far->ends.span.to);
}

static void take(struct sink *sink, const struct item *item)
{
    struct live *live = CONTAINER_OF(sink, struct live, sink);

    if (item->kind == ITEM_FRAME)
        take_frame(live, item);
    report_sink(live->whole)->take(report_sink(live->whole), item);
    if (item->kind == ITEM_START) {
        live->now = item->start->time;
        begin_interval(live);
    } else if (item->kind == ITEM_TICK || item->kind == ITEM_END) {
        live->now = item->kind == ITEM_TICK ? item->tick : item->end->time;
    } else if (item->kind == ITEM_LOSS) {
        live->lost_events += item->loss->events;
    } else if (item->kind == ITEM_TASK || item->kind == ITEM_RUN || is_ros_item(item)) {
        report_sink(live->interval)->take(report_sink(live->interval), item);
    }
}

static bool is_current(const struct live *live, const struct sensor *sensor)
{
    return elapsed(sensor->read_at, live->now) <= SENSOR_READING_LASTS_NS;
}

static char *text_of_board(const struct live *live)
{
    const struct sensor *hottest = NULL;
    char *text = NULL;

    array_for_each(sensor, &live->whole->sensors.list) {
        if (!is_current(live, *sensor))
            continue;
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
    const struct task *oldest = &live->in_flight.oldest;

    if (!live->in_flight.tasks)
        return copy_text("none");
    return format_text("%s; the oldest is %s #%" PRId64 " of pid %u, for %s, %s",
                       format_counted(live->in_flight.tasks, "task", "tasks").text, task_name(oldest),
                       oldest->id, oldest->pid, format_time(elapsed(oldest->start, live->now)).text,
                       live->in_flight.doing);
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

static void print_text(const struct live *live, FILE *to)
{
    char label[32];

    snprintf(label, sizeof(label), "%.8s   ",
             format_time_of_day(report_wall_clock(live->whole, live->now)).text);
    print_and_free(to, label, summary_of_capture(live->interval));
    frames_print_rows(live->interval, to);
    report_print_statistics(live->interval, to);
    topics_print(live->interval, to, TOPIC_ROWS);
    fputc('\n', to);
    print_and_free(to, "BOARD      ", text_of_board(live));
    print_and_free(to, "IN FLIGHT  ", text_of_flight(live));
    print_and_free(to, "INCIDENTS  ", text_of_incidents(live));
}

static void add_oldest(const struct live *live, struct json_writer *json)
{
    const struct task *oldest = &live->in_flight.oldest;

    json_open(json, "oldest", '{');
    json_integer(json, "pid", oldest->pid);
    json_integer(json, "task_id", oldest->id);
    json_text(json, "model", task_name(oldest));
    json_micros(json, "age_us", elapsed(oldest->start, live->now));
    json_close(json, '}');
}

static void print_json(const struct live *live, struct json_writer *json)
{
    json_open(json, NULL, '{');
    json_micros(json, "ts", live->now);
    json_text(json, "wall_clock", format_wall_clock(report_wall_clock(live->whole, live->now)).text);
    json_micros(json, "duration_us", live->interval->length_ns);
    json_integer(json, "lost_events", live->interval->lost_events);
    json_frames(json, live->interval, false);
    json_statistics(json, live->interval);
    json_topics(json, live->interval, live->whole);
    json_open(json, "board", '{');
    array_for_each(sensor, &live->whole->sensors.list) {
        const char *alias = sensor_alias((*sensor)->name);

        if (!is_current(live, *sensor))
            continue;
        json_number(json, (*sensor)->name, (*sensor)->last);
        if (alias)
            json_number(json, alias, (*sensor)->last);
    }
    json_close(json, '}');
    json_integer(json, "in_flight", live->in_flight.tasks);
    if (live->in_flight.tasks)
        add_oldest(live, json);
    json_integer(json, "incident_count", live->incident_count);
    if (live->incident_count)
        json_incident(json, "last_incident", &live->last_incident);
    json_close(json, '}');
}

void live_refresh(struct live *live, bool as_json, FILE *to)
{
    for (int core = 0; core < CORE_LIMIT; core++)
        live->interval->cores.use[core].seen = live->whole->cores.use[core].seen;
    sink_send(report_sink(live->interval), ITEM_END,
              .end = &(struct capture_end){.time = live->now, .lost_events = live->lost_events});
    if (as_json)
        print_json(live, &(struct json_writer){.to = to});
    else
        print_text(live, to);
    begin_interval(live);
}

uint64_t live_since_refresh_ns(const struct live *live)
{
    return elapsed(live->interval_start, live->now);
}

struct sink *live_in_flight_sink(struct live *live)
{
    return &live->in_flight.sink;
}

struct sink *live_sink(struct live *live)
{
    return &live->sink;
}

struct live *live_new(void)
{
    struct live *live = allocate(sizeof(*live));

    live->sink.take = take;
    live->whole = report_new(&(struct report_options){.on_incident = note_incident, .context = live});
    return live;
}

void live_free(struct live *live)
{
    report_free(live->whole);
    report_free(live->interval);
    free(live->last_incident.delayed.items);
    free(live);
}
