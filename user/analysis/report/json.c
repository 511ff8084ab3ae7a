#include "analysis/report/state.h"

#include <stdlib.h>

#include "analysis/report/findings.h"
#include "analysis/report/frame_output.h"
#include "analysis/report/memory.h"
#include "analysis/report/topics.h"
#include "lib/base/units.h"

void json_spread_members(struct json_writer *json, const struct histogram *time)
{
    if (!time->count)
        return;
    json_micros(json, "min", time->min);
    json_number(json, "mean", histogram_mean(time) / NS_PER_US);
    json_micros(json, "p50", histogram_percentile(time, 50));
    json_micros(json, "p99", histogram_percentile(time, 99));
    json_micros(json, "max", time->max);
}

void json_spread(struct json_writer *json, const char *name, const struct histogram *time)
{
    char key[32];

    if (!time->count)
        return;
    snprintf(key, sizeof(key), "%s_us", name);
    json_open(json, key, '{');
    json_spread_members(json, time);
    json_close(json, '}');
}

static void add_steps(struct json_writer *json, const struct model *model)
{
    json_open(json, "steps", '[');
    array_for_each(step, &model->steps) {
        char *name = model_step_name(step);

        json_open(json, NULL, '{');
        json_text(json, "name", name);
        json_text(json, "kind", step->name ? "cpu" : "bpu");
        json_integer(json, "count", step->time.count);
        json_spread_members(json, &step->time);
        if (step->estimate_ns)
            json_micros(json, "estimate_us", step->estimate_ns);
        json_close(json, '}');
        free(name);
    }
    json_close(json, ']');
}

static void add_outcomes(struct json_writer *json, const struct report *report, const struct model *model)
{
    json_open(json, "statuses", '{');
    array_for_each(entry, &model->statuses)
        json_integer(json, entry->status, entry->tasks);
    json_close(json, '}');
    json_integer(json, "refused", model->refused);
    json_integer(json, "never_released", model->never_released);
    json_integer(json, "blocking_releases", model->blocking_releases);
    if (report->options.deadline_ns)
        json_integer(json, "over_deadline", model->over_deadline);
}

static void add_core_shares(struct json_writer *json, const struct report *report,
                            const struct core_user *core_user)
{
    json_open(json, "core_percent", '{');
    for (int core = 0; core_user && core < CORE_LIMIT; core++) {
        if (core_user->busy_ns[core])
            json_number(json, format_count(core).text, report_share(report, core_user->busy_ns[core]));
    }
    json_close(json, '}');
}

static void add_between_states(struct json_writer *json, const struct model *model)
{
    double all_ns = model->between_states.all_ns;

    if (all_ns > 0) {
        json_number(json, "between_running_percent", percent_of(model->between_states.running_ns, all_ns));
        json_number(json, "between_waiting_percent", percent_of(model->between_states.waiting_ns, all_ns));
    }
}

static void add_model(struct json_writer *json, const struct report *report, const struct model *model)
{
    json_open(json, NULL, '{');
    json_text(json, "name", model->name);
    json_integer(json, "tasks", model->counters.tasks);
    json_number(json, "per_second", report_rate(report, model));
    add_outcomes(json, report, model);
    json_number(json, "bpu_percent", percent_of(report_bpu_ns(report, model), report->length_ns));
    add_core_shares(json, report, cores_find_user(&report->cores, model->name));
    json_spread(json, "latency", &model->counters.latency);
    for (enum part part = 0; part < PART_COUNT; part++)
        json_spread(json, part_names[part], &model->counters.parts[part]);
    json_spread(json, "late", &model->late);
    json_spread(json, "between", &model->between);
    json_spread(json, "cpu_wait", &model->cpu_wait);
    add_between_states(json, model);
    add_steps(json, model);
    json_close(json, '}');
}

static void add_core(struct json_writer *json, const struct report *report, int core)
{
    struct core_shares shares = report_core_shares(report, core);

    json_open(json, NULL, '{');
    json_integer(json, "core", core);
    json_number(json, "busy_percent", shares.busy);
    json_number(json, "idle_with_work_percent", shares.idle_with_work);
    json_number(json, "idle_without_work_percent", shares.idle_without_work);
    json_open(json, "holders", '[');
    array_for_each(core_user, &report->cores.core_users) {
        if (!(*core_user)->busy_ns[core])
            continue;
        json_open(json, NULL, '{');
        json_text(json, "name", (*core_user)->name);
        if ((*core_user)->pid)
            json_integer(json, "pid", (*core_user)->pid);
        json_number(json, "percent", report_share(report, (*core_user)->busy_ns[core]));
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

void json_statistics(struct json_writer *json, const struct report *report)
{
    json_open(json, "models", '[');
    report_for_each_model(model, report)
        add_model(json, report, model);
    json_close(json, ']');
    json_open(json, "cores", '[');
    for (int core = 0; core < CORE_LIMIT; core++) {
        if (report->cores.use[core].seen)
            add_core(json, report, core);
    }
    json_close(json, ']');
}

static void add_finding_members(struct json_writer *json, const struct finding *finding)
{
    json_text(json, "limit", limit_names[finding->limit]);
    json_open(json, "reasons", '[');
    for (size_t i = 0; i < finding->reason_count; i++)
        json_text(json, NULL, reason_names[finding->reasons[i]]);
    json_close(json, ']');
    json_text(json, "text", finding->text);
    json_text(json, "next", finding->next);
    if (finding->spare_ns > 0 && finding->reasons[0] == REASON_INPUT)
        json_number(json, "spare_us", finding->spare_ns / NS_PER_US);
    if (finding->reachable_rate > 0)
        json_number(json, "reachable_per_second", finding->reachable_rate);
}

static void add_leaks(struct json_writer *json, const struct report *report)
{
    leak_list leaks = leaks_find(report);

    array_for_each(leak, &leaks) {
        json_open(json, NULL, '{');
        json_text(json, "model", SHARED_MEMORY_NAME);
        add_finding_members(json, &leak->finding);
        json_integer(json, "pid", leak->process->pid);
        json_text(json, "caller", leak->caller->name);
        json_number(json, "growth_bytes_per_second", leak->bytes_per_second);
        json_close(json, '}');
    }
    leaks_free(&leaks);
}

static void add_topic_findings(struct json_writer *json, const struct report *report)
{
    topic_finding_list findings = topic_findings_make(report);

    array_for_each(found, &findings) {
        json_open(json, NULL, '{');
        json_text(json, "model", found->topic->name);
        add_finding_members(json, &found->finding);
        json_text(json, "topic", found->topic->name);
        json_text(json, "node", node_name(report, found->subscriber->pid));
        json_integer(json, "pid", found->subscriber->pid);
        if (found->blocker)
            json_text(json, "callback", found->blocker->name);
        json_close(json, '}');
    }
    topic_findings_free(&findings);
}

static void add_findings(struct json_writer *json, const struct report *report)
{
    struct finding finding;

    json_open(json, "findings", '[');
    add_topic_findings(json, report);
    report_for_each_model(model, report) {
        if (!finding_make(&finding, report, model))
            continue;
        json_open(json, NULL, '{');
        json_text(json, "model", model->name);
        add_finding_members(json, &finding);
        json_close(json, '}');
        finding_free(&finding);
    }
    add_leaks(json, report);
    json_close(json, ']');
}

static void add_delayed(struct json_writer *json, const struct incident *incident)
{
    json_open(json, "delayed", '[');
    array_for_each(delayed, &incident->delayed)
        json_integer(json, NULL, delayed->id);
    json_close(json, ']');
    json_open(json, "delayed_pids", '[');
    array_for_each(delayed, &incident->delayed)
        json_integer(json, NULL, delayed->pid);
    json_close(json, ']');
    json_integer(json, "delayed_count", incident->delayed_count);
}

void json_incident(struct json_writer *json, const char *key, const struct incident *incident)
{
    const struct anomaly *culprit = &incident->culprit;
    char *text = incident_text(incident);

    json_open(json, key, '{');
    json_micros(json, "ts", culprit->time);
    if (incident->wall_clock_ns)
        json_text(json, "wall_clock", format_wall_clock(incident->wall_clock_ns).text);
    json_integer(json, "pid", culprit->task.pid);
    if (incident->where)
        json_text(json, "where", incident->where);
    if (culprit->task.model)
        json_integer(json, "task_id", culprit->task.id);
    if (culprit->task.has_request)
        json_integer(json, "custom_id", culprit->task.custom_id);
    json_text(json, "model", culprit->task.model ? culprit->task.model->name : NULL);
    json_text(json, "cause", cause_name(culprit->cause));
    json_micros(json, "value_us", culprit->value_ns);
    if (culprit->usual_ns)
        json_micros(json, "usual_us", culprit->usual_ns);
    add_delayed(json, incident);
    if (incident->frame_count)
        json_late_frame(json, incident);
    json_text(json, "text", text);
    json_close(json, '}');
    free(text);
}

static void add_board(struct json_writer *json, const struct report *report)
{
    json_open(json, "board", '[');
    array_for_each(sensor, &report->sensors.list) {
        if (!(*sensor)->selected)
            continue;
        json_open(json, NULL, '{');
        json_text(json, "name", (*sensor)->name);
        json_number(json, "min", (*sensor)->min);
        json_number(json, "max", (*sensor)->max);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void add_probes(struct json_writer *json, const struct report *report)
{
    json_open(json, "probes", '[');
    array_for_each(function, &report->probes.list) {
        json_open(json, NULL, '{');
        json_text(json, "name", (*function)->name);
        json_integer(json, "count", (*function)->time.count);
        json_number(json, "total_us", (*function)->time.sum / NS_PER_US);
        json_spread_members(json, &(*function)->time);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void json_sentences(struct json_writer *json, const char *key, sentence_list sentences)
{
    json_open(json, key, '[');
    array_for_each(sentence, &sentences) {
        json_text(json, NULL, *sentence);
        free(*sentence);
    }
    json_close(json, ']');
    free(sentences.items);
}

void report_print_json(const struct report *report, FILE *to)
{
    struct json_writer *json = &(struct json_writer){.to = to, .folded_levels = 3};

    json_open(json, NULL, '{');
    json_micros(json, "duration_us", report->length_ns);
    json_integer(json, "tasks", report->tasks);
    if (report->cut_tasks)
        json_integer(json, "cut_tasks", report->cut_tasks);
    json_integer(json, "lost_events", report->lost_events);
    json_integer(json, "missed_processes", report->missed_processes);
    add_findings(json, report);
    json_frames(json, report, true);
    json_statistics(json, report);
    add_probes(json, report);
    json_memory(json, report);
    json_topics(json, report, report);
    add_board(json, report);
    json_open(json, "incidents", '[');
    array_for_each(incident, &report->detector.incidents.kept)
        json_incident(json, NULL, *incident);
    json_close(json, ']');
    json_integer(json, "incidents_left_out", report->detector.incidents.left_out);
    json_sentences(json, "notes", report_notes(report));
    json_close(json, '}');
}
