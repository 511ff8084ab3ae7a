#include "app/service/snapshot.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "analysis/incidents/stalls.h"
#include "analysis/report/report.h"
#include "app/service/trace_preamble.h"
#include "lib/base/log.h"

/* An overlong trace is halved this many times at most. */
#define SHORTENINGS 16
/* A trace up to this size waits in memory while room is made for it. A larger one is written a second time.
 */
#define IN_MEMORY_LIMIT (4 << 20)

static const struct alarm *first_alarm(const struct snapshot *snapshot)
{
    return &snapshot->batch->alarms[0];
}

static void mark_alarms(const struct alarm_batch *batch, struct span span, struct sink *sink)
{
    for (size_t i = 0; i < MIN(batch->count, MARKED_LIMIT); i++) {
        const struct alarm *alarm = &batch->alarms[i];
        char *text = alarm_text(alarm);
        struct argument arguments[1 + STALL_ARGUMENT_COUNT] = {{"text", ARGUMENT_TEXT, .text = text}};
        struct annotation instant = {
            .category = CATEGORY_INCIDENT,
            .name = trigger_names[alarm->trigger],
            .begin = clamp(alarm->due, span.from, span.to),
            .arguments = arguments,
            .argument_count = *alarm->where ? COUNT_OF(arguments) : 1,
        };

        stall_write_arguments(&(struct recorded_stall){alarm->pid, alarm->stall, .where = alarm->where},
                              instant.begin, arguments + 1);
        sink_send(sink, ITEM_INSTANT, .annotation = &instant);
        free(text);
    }
}

/* Passes on what ended by `until`, and the tasks that had begun. */
struct cutoff {
    struct sink sink, *next;
    uint64_t until;
};

static void take_until(struct sink *sink, const struct item *item)
{
    struct cutoff *cutoff = CONTAINER_OF(sink, struct cutoff, sink);
    uint64_t time = item->kind == ITEM_FRAME ? item->frame->end : item_end(item);

    /* A task that was in flight at the cut may be the very one that was stuck. */
    if ((item->kind == ITEM_TASK ? item->task->begin : time) <= cutoff->until)
        cutoff->next->take(cutoff->next, item);
}

/* Sends all but the end. */
static void send_items(const struct snapshot *snapshot, struct span span, struct partial_trace *partial,
                       struct sink *sink)
{
    struct cutoff cutoff = {{take_until}, &partial->sink, span.to};

    partial_trace_begin(partial, snapshot->preamble, span.from, sink);
    if (span.to == snapshot->preamble->now)
        cutoff.until = UINT64_MAX;
    item_ring_replay(snapshot->ring, span.from, &cutoff.sink);
    partial->whole_from = UINT64_MAX;
    if (snapshot->live && snapshot->live->show_stages)
        snapshot->live->show_stages(snapshot->live->context, &cutoff.sink);
    if (snapshot->live)
        snapshot->live->show(snapshot->live->context, &cutoff.sink);
}

/* Once the trace has passed `limit`, the rest of it is only counted. */
struct size_guard {
    struct sink sink, *writer;
    struct output *output;
    int fd;
    uint64_t limit;
};

static void take_guarded(struct sink *sink, const struct item *item)
{
    struct size_guard *guard = CONTAINER_OF(sink, struct size_guard, sink);

    guard->writer->take(guard->writer, item);
    if (output_size(guard->output) > guard->limit) {
        int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

        if (null >= 0) {
            /* The part that was written is of no use, and takes memory. */
            if (ftruncate(guard->fd, 0) != 0)
                say_debug("cannot empty the trace in memory: %m");
            dup2(null, guard->fd);
            close(null);
        }
        guard->limit = UINT64_MAX;
    }
}

/* `file` stays open. It is incomplete if `*size` comes out above `limit`. */
static int write_trace(const struct snapshot *snapshot, struct span span, int file, uint64_t limit,
                       uint64_t *size)
{
    int fd = dup(file);

    if (fd < 0)
        return -errno;

    struct output *output = output_adopt(fd, NULL);
    struct sink *writer = trace_writer_new(output, snapshot->settings->layout, snapshot->settings->format);
    struct size_guard guard = {{take_guarded}, writer, output, fd, limit};
    struct partial_trace partial;

    send_items(snapshot, span, &partial, &guard.sink);
    mark_alarms(snapshot->batch, span, writer);
    partial_trace_end(&partial, span.to, trigger_names[first_alarm(snapshot)->trigger]);
    trace_writer_free(writer);
    *size = output_size(output);
    return output_close(output);
}

/* Writes to `memory` for the size, so that room is made first. One trace may take half of the budget. */
static int choose_span(const struct snapshot *snapshot, struct span *span, int memory, uint64_t *size)
{
    uint64_t since = MAX(snapshot->preamble->start.time, item_ring_complete_since(snapshot->ring));
    uint64_t now = snapshot->preamble->now;

    *span = (struct span){clamp(snapshot->batch->from, MIN(since, now), now), now};

    uint64_t pivot = clamp(first_alarm(snapshot)->focus, span->from, span->to);
    for (int i = 0;; i++) {
        /* The output cuts the file to nothing before it writes. */
        lseek(memory, 0, SEEK_SET);

        int error = write_trace(snapshot, *span, memory, IN_MEMORY_LIMIT, size);
        if (error || *size <= snapshot->settings->disk_budget / 2 || i == SHORTENINGS)
            return error;
        span->from += (pivot - span->from) / 2;
        span->to -= (span->to - pivot) / 2;
    }
}

static int copy_trace(int to, int from, off_t size)
{
    for (off_t done = 0; done < size;) {
        ssize_t count = sendfile(to, from, &done, size - done);

        if (count <= 0)
            return count ? -errno : -EIO;
    }
    return 0;
}

static int store(const struct snapshot *snapshot, struct folder *folder, struct span span, int memory,
                 uint64_t size, struct trace_name *name)
{
    const struct alarm *alarm = first_alarm(snapshot);
    int fd = folder_create_draft(folder, name);

    if (fd < 0)
        return fd;

    int error = size <= IN_MEMORY_LIMIT ? copy_trace(fd, memory, size)
                                        : write_trace(snapshot, span, fd, UINT64_MAX, &size);
    /* The incident may be followed by a loss of power. */
    if (!error && fsync(fd) != 0)
        error = -errno;
    if (!error)
        error = folder_publish(folder, trigger_names[alarm->trigger], snapshot->settings->format,
                               wall_clock_of(alarm->due), name);
    if (error)
        unlinkat(folder->fd, name->text, 0);
    else
        fsync(folder->fd);
    close(fd);
    return error;
}

struct culprit_search {
    struct sink sink, *report;
    const struct alarm *alarm;
    struct snapshot_result *result;
};

static bool concerns(const struct incident *incident, const struct alarm *alarm)
{
    array_for_each(delayed, &incident->delayed) {
        if (delayed->pid == alarm->pid && delayed->id == alarm->task_id)
            return true;
    }
    return incident->culprit.task.pid == alarm->pid && incident->culprit.task.id == alarm->task_id;
}

static void consider(void *context, const struct incident *incident)
{
    const struct culprit_search *search = context;

    if (incident->culprit.cause == CAUSE_GAP || !concerns(incident, search->alarm))
        return;

    char *text = incident_text(incident);
    snprintf(search->result->finding, sizeof(search->result->finding), "%s", text);
    free(text);
}

/* The ring keeps only as much of a frame as a trace draws. */
static void take_without_frames(struct sink *sink, const struct item *item)
{
    struct sink *report = CONTAINER_OF(sink, struct culprit_search, sink)->report;

    if (item->kind != ITEM_FRAME)
        report->take(report, item);
}

/* The task that was late is often not the one to blame. */
static void find_culprit(const struct snapshot *snapshot, struct span span, struct snapshot_result *result)
{
    struct culprit_search search = {{take_without_frames}, NULL, first_alarm(snapshot), result};
    struct report *report = report_new(&(struct report_options){.on_incident = consider, .context = &search});
    struct partial_trace partial;

    search.report = report_sink(report);
    send_items(snapshot, span, &partial, &search.sink);
    partial_trace_end(&partial, span.to, NULL);
    report_free(report);
}

void snapshot_write(const struct snapshot *snapshot, struct snapshot_result *result)
{
    enum trigger trigger = first_alarm(snapshot)->trigger;
    struct folder folder;
    struct span span = {0};
    uint64_t size = 0;
    int error = folder_open(&folder, snapshot->settings->out_dir);
    int memory = memfd_create("trace", MFD_CLOEXEC);

    *result = (struct snapshot_result){.folder_made = folder.made};
    if (!error)
        error = memory < 0 ? -errno : choose_span(snapshot, &span, memory, &size);
    if (!error && (trigger == TRIGGER_SLOW || trigger == TRIGGER_STUCK))
        find_culprit(snapshot, span, result);
    if (!error)
        error = folder_make_room(&folder, snapshot->settings, size, &snapshot->spared);
    if (!error) {
        folder_await_space(&folder, size);
        error = store(snapshot, &folder, span, memory, size, &result->name);
    }
    result->error = error;
    result->number = folder.last_number;
    result->size = size;
    result->others_size = folder.used;
    folder_close(&folder);
    close(memory);
}
