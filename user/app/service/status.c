#include "app/service/status.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/columns.h"
#include "lib/base/json_writer.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/system/proc.h"

#define MODEL_WIDTH 22
#define REFUSED_TEXT "the last reload was refused; the old configuration is in force."

static uint64_t incidents_of(const struct model_totals *model)
{
    uint64_t total = 0;

    for (enum trigger trigger = 0; trigger < TRIGGER_COUNT; trigger++)
        total += model->incidents[trigger];
    return total;
}

static uint64_t uptime_ns(const struct figures *figures)
{
    return elapsed(figures->preamble->start.time, figures->preamble->now);
}

/* Returns how many there are. */
static size_t list_problems(const struct figures *figures, const char *problems[3])
{
    size_t count = 0;

    if (figures->disk->write_error.code)
        problems[count++] = figures->disk->write_error.text;
    if (figures->metrics_error->code)
        problems[count++] = figures->metrics_error->text;
    if (figures->config_refused)
        problems[count++] = REFUSED_TEXT;
    return count;
}

static struct short_text format_span(uint64_t ns)
{
    uint64_t minutes = ns / (60 * NS_PER_S), hours = minutes / 60;
    struct short_text text = format_time(ns);

    if (hours >= 48)
        sprintf(text.text, "%" PRIu64 " days", hours / 24);
    else if (minutes >= 120)
        sprintf(text.text, "%" PRIu64 " hours", hours);
    else if (minutes >= 2)
        sprintf(text.text, "%" PRIu64 " minutes", minutes);
    return text;
}

static void print_models(const struct totals *totals, FILE *to)
{
    static const char row[] = " %13s %7s %8s %8s %7s %9s\n";

    fprintf(to, "\n%-*s", MODEL_WIDTH, "MODEL");
    fprintf(to, row, "TASKS", "/s NOW", "MEAN", "MAX", "FAILED", "INCIDENTS");
    for (size_t i = 0; i < totals->model_count; i++) {
        const struct model_totals *model = totals->models[i];
        bool timed = model->counters.latency.count;

        print_cell(to, model->label, MODEL_WIDTH);
        fprintf(to, row, format_count(model->counters.tasks).text, format_figure(model->per_second).text,
                timed ? format_time(histogram_mean(&model->counters.latency)).text : "-",
                timed ? format_time(model->counters.latency.max).text : "-",
                format_count(counters_failed(&model->counters)).text, format_count(incidents_of(model)).text);
    }
}

static void print_pipelines(const struct frame_totals *totals, FILE *to)
{
    static const char row[] = " %13s %7s %8s %8s %7s  %s\n";

    fprintf(to, "\n%-*s", MODEL_WIDTH, "PIPELINE");
    fprintf(to, row, "FRAMES", "DROPPED", "MEAN", "MAX", "LATE", "LONGEST STAGE");
    for (size_t i = 0; i < totals->count; i++) {
        const struct pipeline_totals *pipeline = totals->pipelines[i];
        const struct stage_totals *longest = NULL;

        array_for_each(stage, &pipeline->stages)
            longest = !longest || stage->ns > longest->ns ? stage : longest;
        print_cell(to, pipeline->label, MODEL_WIDTH);
        fprintf(to, row, format_count(pipeline->latency.count).text, format_count(pipeline->dropped).text,
                pipeline->latency.count ? format_time(histogram_mean(&pipeline->latency)).text : "-",
                pipeline->latency.count ? format_time(pipeline->latency.max).text : "-",
                format_count(pipeline->late).text, longest ? longest->label : "-");
    }
}

static void print_outputs(const struct figures *figures, FILE *to)
{
    const struct settings *settings = figures->settings;

    if (settings->config)
        fprintf(to, "Config   %s\n", PRINTABLE(settings->config));
    if (settings->out_dir) {
        fprintf(to, "Memory   holds the last %s\n", format_span(figures->reach_ns).text);
        fprintf(to, "Traces   %s written; %s of %s in %s\n", format_count(figures->disk->traces).text,
                format_size(figures->disk->bytes).text, format_size(settings->disk_budget).text,
                PRINTABLE(settings->out_dir));
    }
    if (settings->metrics)
        fprintf(to, "Metrics  %s\n", PRINTABLE(settings->metrics));
    if (figures->last_incident)
        fprintf(to, "Latest   %s\n", figures->last_incident);
}

void status_print_text(const struct figures *figures, FILE *to)
{
    const struct totals *totals = figures->totals;
    const char *problems[3], *backend = figures->preamble->start.backend;
    struct shared_memory shared = totals_shared_memory(totals);

    fprintf(to, "bputraced " VERSION ", pid %d, up for %s with %s\n", getpid(),
            format_span(uptime_ns(figures)).text, backend ? backend : "no back end");
    fprintf(to, "Seen     %s, %s, %s lost; %s now\n", format_counted(totals->tasks, "task", "tasks").text,
            format_counted(totals->incidents, "incident", "incidents").text,
            format_counted(figures->preamble->lost_events, "event", "events").text,
            format_counted(table_count(&totals->processes), "process", "processes").text);
    fprintf(to, "Cost     %s resident, %.2f%% of a core\n", format_size(figures->cost.resident_bytes).text,
            percent_of(figures->cost.cpu_seconds * NS_PER_S, uptime_ns(figures)));
    if (shared.allocations || shared.failures)
        fprintf(to, "Shared   %s of shared memory in use; %s, %s failed\n",
                format_size(shared.live_bytes).text,
                format_counted(shared.allocations, "allocation", "allocations").text,
                format_count(shared.failures).text);
    print_outputs(figures, to);
    for (size_t i = 0, count = list_problems(figures, problems); i < count; i++)
        fprintf(to, "PROBLEM  %s\n", problems[i]);
    if (totals->model_count)
        print_models(totals, to);
    if (totals->frames.count)
        print_pipelines(&totals->frames, to);
}

static void write_latency(struct json_writer *json, const struct histogram *latency)
{
    if (!latency->count)
        return;
    json_open(json, "latency_us", '{');
    json_micros(json, "mean", histogram_mean(latency));
    json_micros(json, "max", latency->max);
    json_close(json, '}');
}

static void write_pipeline(struct json_writer *json, const struct pipeline_totals *pipeline)
{
    json_open(json, NULL, '{');
    json_text(json, "name", pipeline->label);
    json_integer(json, "count", pipeline->latency.count);
    json_integer(json, "dropped", pipeline->dropped);
    json_integer(json, "late", pipeline->late);
    write_latency(json, &pipeline->latency);
    json_open(json, "stages", '[');
    array_for_each(stage, &pipeline->stages) {
        json_open(json, NULL, '{');
        json_text(json, "name", stage->label);
        json_micros(json, "mean_us", (double)stage->ns / pipeline->latency.count);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_model(struct json_writer *json, const struct model_totals *model)
{
    json_open(json, NULL, '{');
    json_text(json, "name", model->label);
    json_integer(json, "tasks", model->counters.tasks);
    json_number(json, "per_second", model->per_second);
    json_integer(json, "failed", counters_failed(&model->counters));
    json_integer(json, "incidents", incidents_of(model));
    write_latency(json, &model->counters.latency);
    json_close(json, '}');
}

static void write_memory(struct json_writer *json, const struct process_memory *process)
{
    json_open(json, NULL, '{');
    json_integer(json, "pid", process->pid);
    json_integer(json, "live_bytes", process->live_bytes);
    json_integer(json, "peak_bytes", process->peak_bytes);
    json_integer(json, "allocations", process->allocations);
    json_integer(json, "failures", process->failures);
    json_close(json, '}');
}

static void write_totals(struct json_writer *json, const struct figures *figures)
{
    json_number(json, "uptime_s", (double)uptime_ns(figures) / NS_PER_S);
    json_number(json, "reach_s", (double)figures->reach_ns / NS_PER_S);
    json_integer(json, "processes", table_count(&figures->totals->processes));
    json_integer(json, "tasks", figures->totals->tasks);
    json_integer(json, "incidents", figures->totals->incidents);
    json_integer(json, "lost_events", figures->preamble->lost_events);
    json_integer(json, "traces", figures->disk->traces);
    json_integer(json, "disk_bytes", figures->disk->bytes);
    json_micros(json, "cpu_us", figures->cost.cpu_seconds * NS_PER_S);
    json_integer(json, "resident_bytes", figures->cost.resident_bytes);
    json_integer(json, "descriptors", figures->cost.descriptors);
}

void status_print_json(const struct figures *figures, FILE *to)
{
    struct json_writer json = {.to = to, .folded_levels = 2};
    const char *problems[3];

    json_open(&json, NULL, '{');
    json_text(&json, "version", VERSION);
    json_integer(&json, "pid", getpid());
    json_text(&json, "backend", figures->preamble->start.backend);
    json_text(&json, "config", figures->settings->config);
    json_text(&json, "out_dir", figures->settings->out_dir);
    json_text(&json, "metrics", figures->settings->metrics);
    write_totals(&json, figures);
    json_text(&json, "latest", figures->last_incident);
    json_open(&json, "problems", '[');
    for (size_t i = 0, count = list_problems(figures, problems); i < count; i++)
        json_text(&json, NULL, problems[i]);
    json_close(&json, ']');
    json_open(&json, "models", '[');
    for (size_t i = 0; i < figures->totals->model_count; i++)
        write_model(&json, figures->totals->models[i]);
    json_close(&json, ']');
    json_open(&json, "frames", '[');
    for (size_t i = 0; i < figures->totals->frames.count; i++)
        write_pipeline(&json, figures->totals->frames.pipelines[i]);
    json_close(&json, ']');
    json_open(&json, "memory", '[');
    array_for_each(process, &figures->totals->memory.list)
        write_memory(&json, *process);
    json_close(&json, ']');
    json_close(&json, '}');
}

static uint64_t count_descriptors(void)
{
    DIR *listing = opendir("/proc/self/fd");
    uint64_t count = 0;

    if (!listing)
        return 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count - 1; /* the listing's own */
}

static uint64_t resident_bytes(void)
{
    char text[128];
    const char *second =
        read_small_file(text, sizeof(text), "/proc/self/statm") > 0 ? strchr(text, ' ') : NULL;

    return second ? strtoull(second, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

uint64_t own_cpu_ns(void)
{
    struct timespec used;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * NS_PER_S + used.tv_nsec;
}

struct own_cost own_cost_now(uint64_t start_cpu_ns, uint64_t writers_cpu_ns)
{
    return (struct own_cost){(double)(own_cpu_ns() - start_cpu_ns + writers_cpu_ns) / NS_PER_S,
                             resident_bytes(), count_descriptors()};
}
