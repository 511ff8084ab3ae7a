#include "app/service/status.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/stats/sensors.h"
#include "lib/base/path.h"
#include "lib/base/put.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

/* One or two, as in: model="yolo",part="bpu" */
struct labels {
    char text[4 * LABEL_SIZE + 64];
};

/* The metric that is being printed. */
struct family {
    FILE *to;
    const char *name;
};

static char *put_label(char *to, const char *key, const char *value)
{
    to = stpcpy(stpcpy(to, key), "=\"");
    for (; *value; *to++ = *value++) {
        if (*value == '"' || *value == '\\')
            *to++ = '\\';
    }
    return stpcpy(to, "\"");
}

/* Values must be printable, and shorter than LABEL_SIZE. `other_key` may be NULL. */
static struct labels labels_of(const char *key, const char *value, const char *other_key, const char *other)
{
    struct labels labels;
    char *to = put_label(labels.text, key, value);

    if (other_key)
        put_label(stpcpy(to, ","), other_key, other);
    return labels;
}

static struct family begin(FILE *to, const char *name, const char *type, const char *help)
{
    fprintf(to, "# HELP bputraced_%s %s\n# TYPE bputraced_%s %s\n", name, help, name, type);
    return (struct family){to, name};
}

static void sample(struct family family, struct labels labels, double value)
{
    fprintf(family.to, "bputraced_%s{%s} %.15g\n", family.name, labels.text, value);
}

static void single(struct family family, double value)
{
    fprintf(family.to, "bputraced_%s %.15g\n", family.name, value);
}

static double seconds(uint64_t ns)
{
    return (double)ns / NS_PER_S;
}

/* Buckets are most of the file, so they go without printf. */
static void bucket(struct family family, const struct labels *labels, const char *bound, uint64_t count)
{
    char line[sizeof(*labels) + 128], *to = put(put(put(line, "bputraced_"), family.name), "_bucket{");

    to = put(put(put(put(to, labels->text), ",le=\""), bound), "\"} ");
    fwrite(line, 1, put(put_unsigned(to, count), "\n") - line, family.to);
}

static void histogram(struct family family, struct labels labels, const struct histogram *times)
{
    uint64_t below = 0;

    for (size_t i = 0; i < FIXED_BUCKET_COUNT; i++)
        bucket(family, &labels, bucket_bounds[i].seconds, below += times->count ? times->pages[0][i] : 0);
    fprintf(family.to, "bputraced_%s_sum{%s} %.9f\n", family.name, labels.text, times->sum / NS_PER_S);
    fprintf(family.to, "bputraced_%s_count{%s} %" PRIu64 "\n", family.name, labels.text, times->count);
}

static void print_counts(const struct totals *totals, FILE *to)
{
    struct model_totals *const *models = totals->models;
    size_t count = totals->model_count;
    static const char *const failure_names[] = {"error", STATUS_TIMEOUT, STATUS_CANCELLED};
    struct family family = begin(to, "tasks_total", "counter", "Tasks that have ended, with any status.");

    for (size_t i = 0; i < count; i++)
        sample(family, labels_of("model", models[i]->label, NULL, NULL), models[i]->counters.tasks);

    /* Zeros are written too, or increase() would miss the first one. */
    family = begin(to, "task_errors_total", "counter", "Tasks that ended without a result.");
    for (size_t i = 0; i < count; i++) {
        for (enum status_kind kind = 0; kind < KIND_OK; kind++)
            sample(family, labels_of("model", models[i]->label, "status", failure_names[kind]),
                   models[i]->counters.by_status[kind]);
    }
    family = begin(to, "incidents_total", "counter", "Incidents, whether or not each got a trace.");
    for (size_t i = 0; i < count; i++) {
        for (enum trigger trigger = 0; trigger < TRIGGER_FRAME; trigger++)
            sample(family, labels_of("model", models[i]->label, "trigger", trigger_names[trigger]),
                   models[i]->incidents[trigger]);
    }
    for (enum trigger trigger = TRIGGER_FRAME; trigger < TRIGGER_DUMP; trigger++)
        sample(family, labels_of("trigger", trigger_names[trigger], NULL, NULL),
               totals->other_incidents[trigger]);
}

static void print_latencies(struct model_totals *const *models, size_t count, FILE *to)
{
    struct family family = begin(to, "task_latency_seconds", "histogram", "From the submit to the result.");

    for (size_t i = 0; i < count; i++)
        histogram(family, labels_of("model", models[i]->label, NULL, NULL), &models[i]->counters.latency);
    family = begin(to, "task_part_seconds", "histogram", "The five parts that add up to the latency.");
    for (size_t i = 0; i < count; i++) {
        for (enum part part = 0; part < PART_COUNT; part++)
            histogram(family, labels_of("model", models[i]->label, "part", part_names[part]),
                      &models[i]->counters.parts[part]);
    }
}

static struct labels pipeline_label(const struct pipeline_totals *pipeline)
{
    return labels_of("pipeline", pipeline->label, NULL, NULL);
}

static void print_frames(const struct frame_totals *totals, FILE *to)
{
    struct pipeline_totals *const *pipelines = totals->pipelines;
    struct family family = begin(to, "frames_total", "counter", "Frames that reached a result.");

    for (size_t i = 0; i < totals->count; i++)
        sample(family, pipeline_label(pipelines[i]), pipelines[i]->latency.count);
    family = begin(to, "frames_dropped_total", "counter", "Frames that the program never got or finished.");
    for (size_t i = 0; i < totals->count; i++)
        sample(family, pipeline_label(pipelines[i]), pipelines[i]->dropped);
    family = begin(to, "frames_late_total", "counter", "Frames that took longer than late-frame allows.");
    for (size_t i = 0; i < totals->count; i++)
        sample(family, pipeline_label(pipelines[i]), pipelines[i]->late);
    family = begin(to, "frame_latency_seconds", "histogram", "From a frame's start to its result.");
    for (size_t i = 0; i < totals->count; i++)
        histogram(family, pipeline_label(pipelines[i]), &pipelines[i]->latency);
    family =
        begin(to, "frame_stage_seconds_total", "counter", "The stages that add up to the frames' latency.");
    for (size_t i = 0; i < totals->count; i++) {
        array_for_each(stage, &pipelines[i]->stages)
            sample(family, labels_of("pipeline", pipelines[i]->label, "stage", stage->label),
                   seconds(stage->ns));
    }
}

static struct labels labels_of_topic(const struct topic *topic)
{
    char name[LABEL_SIZE];

    return labels_of("topic", text_for_terminal(name, sizeof(name), topic->name), NULL, NULL);
}

static void print_topics(const struct topics *topics, FILE *to)
{
    struct family family =
        begin(to, "topic_published_total", "counter", "ROS 2 messages that were published.");

    array_for_each(topic, &topics->list)
        sample(family, labels_of_topic(*topic), (*topic)->published);
    family =
        begin(to, "topic_taken_total", "counter", "Messages that were taken, summed over subscriptions.");
    array_for_each(topic, &topics->list)
        sample(family, labels_of_topic(*topic), (*topic)->taken);
    family = begin(to, "topic_missed_total", "counter", "Messages that a subscription never took.");
    array_for_each(topic, &topics->list)
        sample(family, labels_of_topic(*topic), (*topic)->missed);
    family = begin(to, "topic_transport_seconds", "histogram", "From a message's publish to its take.");
    array_for_each(topic, &topics->list)
        histogram(family, labels_of_topic(*topic), &(*topic)->transport);
    family = begin(to, "topic_callback_seconds", "histogram", "The time of a subscription's callback.");
    array_for_each(topic, &topics->list)
        histogram(family, labels_of_topic(*topic), &(*topic)->callback);
}

static void print_shared_memory(struct shared_memory memory, FILE *to)
{
    single(
        begin(to, "shared_memory_bytes", "gauge", "Shared (ION) memory that we saw allocated and not freed."),
        memory.live_bytes);
    single(begin(to, "shared_memory_allocations_total", "counter", "Allocations of it that succeeded."),
           memory.allocations);
    single(begin(to, "shared_memory_failures_total", "counter", "Allocations of it that failed."),
           memory.failures);
}

struct sensor_printer {
    struct sink sink;
    struct family family;
};

static void print_sensor(struct sink *sink, const struct item *item)
{
    const char *names[] = {item->counter->name, sensor_alias(item->counter->name)};
    char name[LABEL_SIZE];

    for (size_t i = 0; i < COUNT_OF(names) && names[i]; i++)
        sample(CONTAINER_OF(sink, struct sensor_printer, sink)->family,
               labels_of("sensor", text_for_terminal(name, sizeof(name), names[i]), NULL, NULL),
               item->counter->thousandths / 1000.0);
}

static void print_board(const struct figures *figures, FILE *to)
{
    struct family family =
        begin(to, "core_busy_seconds_total", "counter", "Time that a BPU core worked, for any process.");

    for (int core = 0; core < CORE_LIMIT; core++) {
        if (core == 0 || figures->totals->core_busy_ns[core])
            sample(family, labels_of("core", format_count(core).text, NULL, NULL),
                   seconds(figures->totals->core_busy_ns[core]));
    }
    single(begin(to, "processes", "gauge", "Traced processes that have run a task."),
           table_count(&figures->totals->processes));

    struct sensor_printer printer = {
        {print_sensor}, begin(to, "board_sensor", "gauge", "A clock, load or temperature of the board.")};
    preamble_send_sensors(figures->preamble, 0, &printer.sink);
}

static void print_recorder(const struct figures *figures, FILE *to)
{
    const struct disk *disk = figures->disk;

    single(begin(to, "traces_written_total", "counter", "Traces put into the output folder."), disk->traces);
    single(begin(to, "trace_write_failures_total", "counter", "Attempts to write a trace that failed."),
           disk->write_error.failures);
    single(begin(to, "disk_usage_bytes", "gauge", "Size of our traces in the output folder."), disk->bytes);
    single(begin(to, "recorder_reach_seconds", "gauge", "How far back the recorder's memory reaches."),
           seconds(figures->reach_ns));
}

static void print_own(const struct figures *figures, FILE *to)
{
    const struct trace_preamble *preamble = figures->preamble;

    single(begin(to, "lost_events_total", "counter", "Events dropped because we fell behind."),
           preamble->lost_events);
    single(begin(to, "cpu_seconds_total", "counter", "Our CPU time, without what probes cost the programs."),
           figures->cost.cpu_seconds);
    single(begin(to, "resident_memory_bytes", "gauge", "Our resident memory."), figures->cost.resident_bytes);
    single(begin(to, "open_fds", "gauge", "Our open file descriptors."), figures->cost.descriptors);
    single(begin(to, "uptime_seconds", "gauge", "Time since the capture began."),
           seconds(elapsed(preamble->start.time, preamble->now)));
    single(begin(to, "last_update_timestamp_seconds", "gauge", "When this file was written."),
           seconds(wall_clock_ns()));
    single(begin(to, "config_last_reload_successful", "gauge", "0 if the last reload was refused."),
           !figures->config_refused);
    sample(begin(to, "build_info", "gauge", "The version and the back end."),
           labels_of("version", VERSION, preamble->start.backend ? "backend" : NULL, preamble->start.backend),
           1);
}

static void print_all(const struct figures *figures, FILE *to)
{
    print_counts(figures->totals, to);
    print_latencies(figures->totals->models, figures->totals->model_count, to);
    if (figures->totals->frames.count)
        print_frames(&figures->totals->frames, to);
    if (figures->totals->topics.list.count)
        print_topics(&figures->totals->topics, to);
    print_shared_memory(totals_shared_memory(figures->totals), to);
    print_board(figures, to);
    if (figures->settings->out_dir)
        print_recorder(figures, to);
    print_own(figures, to);
}

/* Closes `fd`. */
static int fill(const void *figures, int fd)
{
    /* node_exporter runs as another user. */
    FILE *file = fchmod(fd, 0644) == 0 || errno == EPERM ? fdopen(fd, "w") : NULL;
    int error = file ? 0 : -errno;
    char buffer[64 << 10];

    if (!file) {
        close(fd);
        return error;
    }
    setvbuf(file, buffer, _IOFBF, sizeof(buffer));
    print_all(figures, file);
    if (fflush(file) != 0 || ferror(file))
        error = -errno;
    return fclose(file) != 0 && !error ? -errno : error;
}

int metrics_write(const struct figures *figures, const char *path)
{
    struct path_location location;
    struct stat status;
    int error = path_locate(path, 0, &location);

    if (error)
        return error;
    /* As root, we could rename a file over /dev/null. */
    if (fstatat(location.folder, location.name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        !S_ISREG(status.st_mode))
        error = -EINVAL;
    else
        error = location_replace(&location, fill, figures);
    location_close(&location);
    return error;
}
