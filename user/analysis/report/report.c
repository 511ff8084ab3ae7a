#include "analysis/report/state.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "analysis/incidents/drift.h"
#include "analysis/incidents/timeline.h"
#include "analysis/stats/charts.h"
#include "lib/base/names.h"
#include "lib/base/units.h"

#define THREAD_NAME_LIMIT 4096
#define DAY_NS (86400 * NS_PER_S)

uint64_t report_wall_clock(const struct report *report, uint64_t time)
{
    return report->current.wall_clock_ns ? report->current.wall_clock_ns + time - report->current.time : 0;
}

const char *report_thread_name(const struct report *report, uint32_t pid, uint32_t thread)
{
    return thread ? table_get(&report->thread_names, pid, thread) : NULL;
}

double report_share(const struct report *report, uint64_t ns)
{
    return MIN(100, percent_of(ns, report->length_ns));
}

struct core_shares report_core_shares(const struct report *report, int core)
{
    const struct core_use *use = &report->cores.use[core];
    double busy = report_share(report, use->busy_ns);
    double with_work = MIN(100 - busy, report_share(report, core_idle_with_work_ns(use)));

    return (struct core_shares){busy, with_work, 100 - busy - with_work};
}

double report_rate(const struct report *report, const struct model *model)
{
    return report->length_ns ? (double)model->counters.tasks * NS_PER_S / report->length_ns : 0;
}

double report_bpu_ns(const struct report *report, const struct model *model)
{
    const struct core_user *core_user = cores_find_user(&report->cores, model->name);

    return core_user ? core_user_busy_ns(core_user) : model->counters.parts[PART_BPU].sum;
}

/* A time of day up to an hour before the capture began is that day's, and any other the next one to come. */
static uint64_t next_time_of_day(uint64_t start_ns, uint64_t time_of_day_ns)
{
    time_t seconds = start_ns / NS_PER_S;
    uint64_t earliest = start_ns - DAY_NS / 24;
    struct tm local;

    localtime_r(&seconds, &local);
    return earliest + (time_of_day_ns + DAY_NS - (earliest + local.tm_gmtoff * NS_PER_S) % DAY_NS) % DAY_NS;
}

static uint64_t time_of_moment(const struct report *report, struct moment moment, uint64_t otherwise)
{
    if (moment.kind == MOMENT_SINCE_START)
        return report->first.time + moment.ns;
    if (moment.kind == MOMENT_NONE || !report->current.wall_clock_ns)
        return otherwise;
    if (moment.kind == MOMENT_TIME_OF_DAY)
        moment.ns = next_time_of_day(report->first.wall_clock_ns, moment.ns);
    return elapsed(report->current.wall_clock_ns, report->current.time + moment.ns);
}

static const char *kept_text(const char *text)
{
    return text ? name_from(text) : NULL;
}

static void take_start(struct report *report, const struct capture_start *start)
{
    report->current = (struct capture_start){start->time,
                                             start->wall_clock_ns,
                                             kept_text(start->backend),
                                             kept_text(start->command),
                                             kept_text(start->host),
                                             kept_text(start->launch)};
    if (report->capture_count++ == 0)
        report->first = report->current;
    models_begin_capture(&report->models);
    callers_begin_capture(&report->callers);
    pipelines_begin_capture(&report->pipelines);
    cores_begin_capture(&report->cores);
    report->wanted = (struct span){time_of_moment(report, report->options.from, 0),
                                   time_of_moment(report, report->options.to, UINT64_MAX)};
    report->selected = span_within(report->wanted, (struct span){start->time, UINT64_MAX});
}

static void take_name(struct report *report, const struct naming *naming)
{
    if (table_count(&report->thread_names) >= THREAD_NAME_LIMIT)
        table_clear(&report->thread_names, free);
    free(table_put(&report->thread_names, naming->pid, naming->thread, format_text("%.127s", naming->text)));
}

static bool is_wanted(const struct report *report, uint64_t time)
{
    return time >= report->wanted.from && time < report->wanted.to;
}

/* On the charts' axis. */
static uint64_t place_of(const struct report *report, uint64_t time)
{
    return report->length_ns + elapsed(report->selected.from, MIN(time, report->selected.to));
}

static void count_for_model(struct report *report, const struct task *task, struct model *model)
{
    uint64_t deadline_ns = report->options.deadline_ns;

    models_count_task(&report->models, model, task);
    if (deadline_ns && task_has_latency(task))
        model->over_deadline += task->result - task->start > deadline_ns;
    if (report->charts && task_has_latency(task))
        charts_add_value(report->charts, model, place_of(report, task->start), task->result - task->start);
}

static void take_task(struct report *report, const struct task *as_given)
{
    struct task copy;
    const struct task *task = callers_correct_task(&report->callers, as_given, &copy);
    const struct report_options *options = &report->options;
    struct model *model = task_is_cut(task) ? NULL : models_get(&report->models, task_name(task));
    uint64_t start = task_start_or_begin(task);

    cores_count_task(&report->cores, task, report->selected);
    if (model)
        detector_take_task(&report->detector, task, model);
    /* Whichever model is selected, the others take their share of its threads' time. */
    if (model && is_wanted(report, start))
        callers_count_task(&report->callers, task, model);
    if (!is_wanted(report, start) ||
        (options->model && (!model || strcmp(options->model, task_name(task)) != 0)))
        return;

    if ((!model || task->pid != model->pid || !model->counters.tasks) &&
        table_count(&report->processes) < PROCESS_LIMIT)
        table_put(&report->processes, 0, task->pid, report);
    report->tasks++;
    if (model)
        count_for_model(report, task, model);
    else
        report->cut_tasks++;
    if (options->on_task)
        options->on_task(options->context, task, report_wall_clock(report, start));
}

static void take_frame(struct report *report, const struct frame *frame)
{
    bool selected = is_wanted(report, frame->begin);
    struct frame_check check = pipelines_take(&report->pipelines, frame, selected);
    struct pipeline *pipeline = check.pipeline;

    detector_take_frame(&report->detector, frame, &check, selected);
    if (pipeline->worst && !pipeline->worst_wall_clock_ns)
        pipeline->worst_wall_clock_ns = report_wall_clock(report, pipeline->worst->frame.begin);
    if (!report->charts || !selected)
        return;
    if (frame->fate == FRAME_FINISHED)
        charts_add_value(report->charts, pipeline, place_of(report, frame->begin),
                         elapsed(frame->begin, frame->end));
    else
        charts_add_value(report->charts, &pipeline->skipped, place_of(report, frame->begin), frame->count);
}

static void take_run(struct report *report, const struct run *run)
{
    cores_count_run(&report->cores, run, report->options.whole_runs ? report->wanted : report->selected);
    detector_make_room(&report->detector);
    if (report->charts && run->core >= 0 && run->core < CORE_LIMIT)
        charts_add_busy(report->charts, &report->cores.use[run->core],
                        (struct span){place_of(report, run->start), place_of(report, run->end)});
}

static void take_reading(struct report *report, const struct counter *counter)
{
    struct sensor *sensor = sensors_take(&report->sensors, counter);

    if (!sensor || !is_wanted(report, counter->time))
        return;
    sensor_select_reading(sensor, report_wall_clock(report, counter->time));
    if (report->charts)
        charts_add_value(report->charts, sensor, place_of(report, counter->time), sensor->last);
}

static void take_end(struct report *report, const struct capture_end *end)
{
    struct span captured = span_within(report->selected, (struct span){0, end->time});

    /* Those who take incidents as they come look for the cause of one slow task. */
    for (size_t i = 0; !report->options.on_incident && i < report->models.list.count; i++)
        detector_check_drift(&report->detector, report->models.list.items[i]);
    detector_finish(&report->detector);
    stalls_place(&report->stalls, &report->detector.incidents);
    if (span_length(captured))
        span_extend(&report->extent, captured);
    report->length_ns += span_length(captured);
    report->has_exited = end->reason && strcmp(end->reason, "exit") == 0;
    report->lost_events += end->lost_events;
    if (report->charts)
        charts_reach(report->charts, report->length_ns);
    models_sort(&report->models);
    report->pipeline_count = pipelines_sort(&report->pipelines, report->options.model);
    topics_sort(&report->topics);
    probes_sort(&report->probes);
    cores_sort(&report->cores);

    /* While the capture went on, only the latest tasks could say what is usual. */
    array_for_each(incident, &report->detector.incidents.kept) {
        struct anomaly *culprit = &(*incident)->culprit;

        if (culprit->cause == CAUSE_DRIFT || culprit->cause == CAUSE_FRAME)
            continue;

        const struct baseline *baseline = &culprit->task.model->baseline;
        culprit->usual_ns = histogram_percentile(
            culprit->cause == CAUSE_GAP ? &baseline->intervals : &baseline->latencies, 50);
    }
}

static void take_loss(struct report *report, const struct loss *loss)
{
    report->missed_processes += loss->processes;
    if (loss->events || !loss->processes)
        detector_take_loss(&report->detector, loss->time);
}

/* A hotspot sums up the seconds before it, so a selected period gets those that end in it. */
static void take_for_loops(struct report *report, const struct item *item)
{
    struct hotspot hotspot;
    struct stage stage;

    if (!is_wanted(report, item->annotation->begin))
        return;
    if (hotspot_read(&hotspot, item))
        hotspots_count(&report->hotspots, &hotspot);
    else if (item->annotation->argument_count && stage_read(&stage, item))
        callers_count_stage(&report->callers, &stage);
}

static void take_for_memory(struct report *report, const struct item *item)
{
    uint64_t time = item->kind == ITEM_FRAME ? item->frame->begin : item_end(item);

    failed_allocations_take(&report->failed_allocations, &report->detector.incidents, item);
    if (item->kind == ITEM_END)
        memory_take(&report->memory, &(struct item){ITEM_END, .end = &(struct capture_end){
                                                                  .time = MIN(time, report->wanted.to)}});

    const struct process_memory *process =
        is_wanted(report, time) ? memory_take(&report->memory, item) : NULL;
    if (process && report->charts)
        charts_add_value(report->charts, process, place_of(report, time), process->live_bytes);
}

static void take_for_topics(struct report *report, const struct item *item)
{
    bool is_selected = is_ros_item(item) && is_wanted(report, item->annotation->begin);

    if (is_selected || item->kind == ITEM_START)
        topics_take(&report->topics, item);
    if (is_selected && !report->options.model && table_count(&report->processes) < PROCESS_LIMIT)
        table_put(&report->processes, 0, item->annotation->track.pid, report);
}

static bool is_function_call(const struct item *item)
{
    return item->kind == ITEM_SPAN &&
           (item->annotation->category <= CATEGORY_STAGE || item->annotation->category == CATEGORY_MARK);
}

static void take_function_call(struct report *report, const struct annotation *call)
{
    probes_count(&report->probes, call->name, elapsed(call->begin, call->end),
                 call->category == CATEGORY_PROBE);
}

static void take_instant(struct report *report, const struct annotation *instant)
{
    mark_problems_add(&report->mark_problems, instant);
    stalls_take(&report->stalls, instant);
}

static void take_other(struct report *report, const struct item *item)
{
    if (is_annotation(item->kind))
        take_for_loops(report, item);
    take_for_memory(report, item);
    take_for_topics(report, item);
    if (item->kind == ITEM_TASK)
        take_task(report, item->task);
    else if (item->kind == ITEM_FRAME)
        take_frame(report, item->frame);
    else if (item->kind == ITEM_THREAD_STATE && is_wanted(report, item->thread_state->from))
        gil_waits_count(&report->gil_waits, item->thread_state);
    else if (item->kind == ITEM_COUNTER && item->counter->kind == COUNTER_BOARD)
        take_reading(report, item->counter);
    else if (item->kind == ITEM_TICK && report->options.on_incident)
        detector_catch_up(&report->detector, item->tick);
    else if (item->kind == ITEM_INSTANT && is_wanted(report, item->annotation->begin))
        take_instant(report, item->annotation);
    else if (is_function_call(item) && is_wanted(report, item->annotation->begin))
        take_function_call(report, item->annotation);
    else if (item->kind == ITEM_STACK_BAR && report->stacks)
        bar_reader_take(&report->stacks[item->stack_bar->phase], item->stack_bar);
    else if (item->kind == ITEM_NAME)
        take_name(report, item->naming);
    else if (item->kind == ITEM_LOSS)
        take_loss(report, item->loss);
    else if (item->kind == ITEM_START)
        take_start(report, item->start);
    else if (item->kind == ITEM_END)
        take_end(report, item->end);
}

/* Most items are calls, runs and the counters of tasks, which concern one part of the report or none. */
static void take(struct sink *sink, const struct item *item)
{
    struct report *report = CONTAINER_OF(sink, struct report, sink);

    if (item->kind == ITEM_CALL)
        callers_count_call(&report->callers, item->call, report->wanted);
    else if (item->kind == ITEM_RUN)
        take_run(report, item->run);
    else if (item->kind != ITEM_COUNTER || item->counter->kind == COUNTER_BOARD ||
             item->counter->kind == COUNTER_MEMORY)
        take_other(report, item);
}

static void note_waiter(const struct report *report, struct incident *incident)
{
    const struct past_task *task = &incident->culprit.task;
    const char *name = report_thread_name(report, task->pid, task->states.waiter);

    if (name)
        snprintf(incident->waiter_name, sizeof(incident->waiter_name), "%s", name);
    else
        snprintf(incident->waiter_name, sizeof(incident->waiter_name), "%u", task->states.waiter);
}

static void note_culprit(struct incidents *incidents, struct incident *incident)
{
    struct report *report = CONTAINER_OF(incidents, struct report, detector.incidents);
    const struct anomaly *culprit = &incident->culprit;
    const char *thread = report_thread_name(report, culprit->task.pid, culprit->task.thread);

    incident->wall_clock_ns = report_wall_clock(report, culprit->time);
    snprintf(incident->thread_name, sizeof(incident->thread_name), "%s", thread ? thread : "");
    note_waiter(report, incident);
    if (culprit->cause != CAUSE_ERROR && culprit->cause != CAUSE_DRIFT)
        incident->clock_fall = sensors_find_fall(
            &report->sensors, culprit->window, culprit->cause == CAUSE_BPU || culprit->cause == CAUSE_QUEUE);
    if (report->charts) {
        free(incident->timeline);
        incident->timeline = culprit->cause == CAUSE_FRAME
                                 ? NULL
                                 : timeline_new(culprit, &report->detector.history, &report->cores);
        incident->place = place_of(report, culprit->time);
    }
}

static void note_frame(struct incidents *incidents, struct incident *incident)
{
    struct report *report = CONTAINER_OF(incidents, struct report, detector.incidents);
    const char *thread = report_thread_name(report, incident->frame.track.pid, incident->frame.track.thread);

    snprintf(incident->frame_thread_name, sizeof(incident->frame_thread_name), "%s", thread ? thread : "");
    if (incident->culprit.cause == CAUSE_FRAME)
        note_culprit(incidents, incident);
}

static bool accept_incident(struct incidents *incidents, struct incident *incident)
{
    struct report *report = CONTAINER_OF(incidents, struct report, detector.incidents);

    if (incident->extent.to < report->wanted.from || incident->culprit.time >= report->wanted.to)
        return false;
    if (report->options.on_incident)
        report->options.on_incident(report->options.context, incident);
    return true;
}

struct report *report_new(const struct report_options *options)
{
    struct report *report = allocate(sizeof(*report));

    report->sink.take = take;
    if (options)
        report->options = *options;
    if (report->options.charts) {
        report->charts = allocate(sizeof(*report->charts));
        report->stacks = allocate(PHASE_COUNT * sizeof(*report->stacks));
    }
    report->wanted = report->selected = (struct span){0, UINT64_MAX};
    report->pipelines.deadline_ns = report->options.deadline_ns;
    report->detector.cores = &report->cores;
    report->detector.deadline_ns = report->options.deadline_ns;
    report->detector.incidents.blamed = note_culprit;
    report->detector.incidents.got_frame = note_frame;
    report->detector.incidents.closing = accept_incident;
    report->detector.incidents.selected_model = kept_text(report->options.model);
    return report;
}

struct sink *report_sink(struct report *report)
{
    return &report->sink;
}

void report_free(struct report *report)
{
    if (!report)
        return;
    if (report->charts)
        charts_free(report->charts);
    free(report->charts);
    for (enum phase phase = 0; report->stacks && phase < PHASE_COUNT; phase++)
        profile_clear(&report->stacks[phase].profile);
    free(report->stacks);
    detector_free(&report->detector);
    free(report->stalls.items);
    cores_free(&report->cores);
    sensors_free(&report->sensors);
    callers_free(&report->callers);
    hotspots_free(&report->hotspots);
    free(report->gil_waits.items);
    models_free(&report->models);
    pipelines_free(&report->pipelines);
    topics_free(&report->topics);
    probes_free(&report->probes);
    memory_free(&report->memory);
    table_clear(&report->processes, NULL);
    table_clear(&report->thread_names, free);
    free(report);
}
