#include "app/service/recorder.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "app/service/storms.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

/* Later incidents may keep a trace open this much longer. */
#define MERGE_LIMIT_NS (4 * NS_PER_S)
#define RECHECK_DISK_NS NS_PER_S
#define LOWEST_PRIORITY 19

_Static_assert(sizeof(struct snapshot_result) <= PIPE_BUF, "it must come in one piece");

struct recorder {
    struct recorder_setup setup;
    struct item_ring *ring;
    struct storms storms;
    uint64_t disk_checked;

    struct alarm_batch open;
    uint64_t opened_at; /* the ring's position */

    struct alarm_batch writing;
    const char *writing_to;
    pid_t writer;
    int result_fd;
};

/* A long stall takes the place of something else, if the list is full. */
static void mark_in_batch(struct alarm_batch *batch, const struct alarm *alarm)
{
    size_t slot = MIN(batch->count, MARKED_LIMIT);

    for (size_t i = 1; slot == MARKED_LIMIT && i < MARKED_LIMIT && alarm_is_long_stall(alarm); i++)
        slot = alarm_is_long_stall(&batch->alarms[i]) ? slot : i;
    if (slot == MARKED_LIMIT)
        return;
    batch->alarms[slot] = *alarm;

    /* The first alarm names the trace. A delay gives way to a long stall, and a failure does not. */
    struct alarm *first = &batch->alarms[0];
    bool is_delay =
        first->trigger == TRIGGER_SLOW || first->trigger == TRIGGER_GAP || first->trigger == TRIGGER_FRAME;
    if (is_delay && alarm_is_long_stall(alarm) && !alarm_is_long_stall(first) &&
        alarm->value_ns > first->value_ns) {
        batch->alarms[slot] = *first;
        *first = *alarm;
    }
}

static void add_to_batch(struct recorder *recorder, const struct alarm *alarm)
{
    const struct settings *settings = recorder->setup.settings;
    struct alarm_batch *batch = &recorder->open;

    if (!batch->count) {
        batch->from = UINT64_MAX;
        recorder->opened_at = item_ring_position(recorder->ring);
    }
    mark_in_batch(batch, alarm);
    batch->count++;
    batch->from = MIN(batch->from, elapsed(settings->before_ns, alarm->began));

    uint64_t due = MIN(alarm->due, batch->alarms[0].due + MERGE_LIMIT_NS);
    batch->latest = MAX(batch->latest, due);
    batch->until = MAX(batch->until, due + settings->after_ns);
}

/* A frame comes up to a second after the gap or the slow task that made it late. */
static void add_late_frame(struct alarm_batch *batch, const struct alarm *repeat)
{
    for (size_t i = 0; i < MIN(batch->count, MARKED_LIMIT); i++) {
        struct alarm *alarm = &batch->alarms[i];

        if (!alarm->frame.pipeline && (alarm->pid == repeat->pid || alarm->pid == repeat->stalled.pid) &&
            span_overlap(alarm->stall, repeat->stall))
            alarm->frame = repeat->frame;
    }
}

uint64_t recorder_raise(struct recorder *recorder, const struct alarm *alarm)
{
    if (alarm->is_repeat) {
        add_late_frame(&recorder->open, alarm);
        return 0;
    }

    struct storm *storm = alarm->model ? storms_add(&recorder->storms, alarm) : NULL;

    if (storm && !recorder->open.count && !storm_deserves_trace(storm, alarm)) {
        storm->untraced++;
        return 0;
    }
    if (storm)
        storm_join_batch(storm, alarm, recorder->open.number);
    add_to_batch(recorder, alarm);
    return recorder->open.number;
}

static char *journal_line(const struct alarm_batch *batch, const struct snapshot_result *result,
                          const char *path)
{
    char *text = alarm_text(&batch->alarms[0]);

    if (*result->finding)
        text_append(&text, ": %s", result->finding);
    if (batch->count > 1)
        text_append(&text, "; %s merged",
                    format_counted(batch->count - 1, "more incident", "more incidents").text);

    char *line = format_text("%s; %s%s", PRINTABLE(text), path ? "trace: " : "no trace was written",
                             path ? PRINTABLE(path) : "");
    free(text);
    return line;
}

/* Each has a length and a place of its own, which the trace's line does not tell. */
static void say_merged_stalls(const struct alarm_batch *batch, const char *path)
{
    for (size_t i = 1; i < MIN(batch->count, MARKED_LIMIT); i++) {
        if (!alarm_is_long_stall(&batch->alarms[i]))
            continue;

        char *text = alarm_text(&batch->alarms[i]);
        say("incident: %s%s%s", PRINTABLE(text), path ? "; merged into " : "", path ? PRINTABLE(path) : "");
        free(text);
    }
}

static void conclude(struct recorder *recorder, const struct snapshot_result *result)
{
    const struct alarm_batch *batch = &recorder->writing;
    struct disk *disk = recorder->setup.disk;
    char *path = result->error ? NULL : format_text("%s/%s", recorder->writing_to, result->name.text);
    char *line = journal_line(batch, result, path);

    disk->wanted = result->error ? result->size : 0;
    if (result->folder_made)
        say_folder_was_deleted(recorder->writing_to);
    if (write_error_note(&disk->write_error, result->error, recorder->writing_to) == 0) {
        storms_note_trace(&recorder->storms, batch->number, result->number);
        disk->bytes = result->others_size + result->size;
        disk->traces++;
    }
    say("%s%s", batch->alarms[0].model ? "incident: " : "", line);
    say_merged_stalls(batch, path);
    recorder->setup.on_done(recorder->setup.context, batch->number, path, line);
    free(line);
    free(path);
}

static void collect_writer(struct recorder *recorder, int timeout_ms)
{
    struct snapshot_result result;
    struct rusage usage = {0};

    if (!recorder->writer || poll(&(struct pollfd){recorder->result_fd, POLLIN, 0}, 1, timeout_ms) == 0)
        return;
    if (read(recorder->result_fd, &result, sizeof(result)) != sizeof(result))
        result = (struct snapshot_result){.error = -ECANCELED};
    close(recorder->result_fd);
    wait4(recorder->writer, NULL, 0, &usage);
    timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
    recorder->setup.disk->writers_cpu_ns +=
        usage.ru_utime.tv_sec * NS_PER_S + usage.ru_utime.tv_usec * NS_PER_US;
    recorder->writer = 0;
    conclude(recorder, &result);
}

static _Noreturn void be_the_writer(struct recorder *recorder, int result_fd, bool ended)
{
    const struct recorder_setup *setup = &recorder->setup;
    struct snapshot snapshot = {setup->settings, &recorder->writing,         recorder->ring,
                                setup->preamble, ended ? NULL : setup->live, disk_spared(setup->disk)};
    struct snapshot_result result;

    /* If the service is killed, we finish the trace, but must not keep its socket or its probes alive. */
    result_fd = dup2(result_fd, STDERR_FILENO + 1);
    closefrom(result_fd + 1);
    if (!ended)
        setpriority(PRIO_PROCESS, 0, MIN(getpriority(PRIO_PROCESS, 0) + 5, LOWEST_PRIORITY));
    snapshot_write(&snapshot, &result);
    _exit(write(result_fd, &result, sizeof(result)) != sizeof(result));
}

static int fork_writer(struct recorder *recorder, bool ended)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return -errno;

    pid_t pid = fork();
    int error = pid < 0 ? -errno : 0;
    if (pid == 0)
        be_the_writer(recorder, ends[1], ended);
    close(ends[1]);
    if (error)
        close(ends[0]);
    recorder->writer = MAX(pid, 0);
    recorder->result_fd = ends[0];
    return error;
}

static void close_batch(struct recorder *recorder, bool ended)
{
    for (size_t i = 0; i < MIN(recorder->open.count, MARKED_LIMIT); i++)
        stall_watch_explain(recorder->setup.watch, &recorder->open.alarms[i]);
    recorder->writing = recorder->open;
    recorder->writing_to = recorder->setup.settings->out_dir;
    recorder->open = (struct alarm_batch){.number = recorder->writing.number + 1};
    storms_close_batch(&recorder->storms, recorder->writing.number, recorder->setup.preamble->now);

    int error = fork_writer(recorder, ended);
    if (error)
        conclude(recorder, &(struct snapshot_result){.error = error});
}

/* What follows an incident must not push it out of the ring. */
static bool is_due(const struct recorder *recorder)
{
    return (recorder->setup.preamble->now >= recorder->open.until &&
            !stall_watch_is_busy(recorder->setup.watch, recorder->open.latest)) ||
           item_ring_position(recorder->ring) - recorder->opened_at >= recorder->setup.settings->memory / 4;
}

/* Traces that could not be written must not keep a storm paused once the disk is well again. */
static void recheck_disk(struct recorder *recorder)
{
    const struct recorder_setup *setup = &recorder->setup;

    if (!write_error_may_pass(setup->disk->write_error.code) ||
        setup->preamble->now - recorder->disk_checked < RECHECK_DISK_NS)
        return;
    recorder->disk_checked = setup->preamble->now;
    if (disk_inspect(setup->disk, setup->settings) == 0)
        storms_resume(&recorder->storms);
}

void recorder_step(struct recorder *recorder)
{
    const struct recorder_setup *setup = &recorder->setup;

    collect_writer(recorder, 0);
    if (!recorder->writer)
        recheck_disk(recorder);
    if (!recorder->writer && !recorder->open.count)
        storms_end_before(&recorder->storms, elapsed(setup->settings->storm_gap_ns, setup->preamble->now));
    setup->disk->first_traces = storms_first_traces(&recorder->storms);
    if (!recorder->writer && recorder->open.count && is_due(recorder))
        close_batch(recorder, false);
}

void recorder_finish(struct recorder *recorder)
{
    collect_writer(recorder, -1);
    stall_watch_finish(recorder->setup.watch);
    if (recorder->open.count)
        close_batch(recorder, true);
    collect_writer(recorder, -1);
    storms_end_before(&recorder->storms, UINT64_MAX);
}

int recorder_fd(const struct recorder *recorder)
{
    return recorder->writer ? recorder->result_fd : -1;
}

void recorder_take(struct recorder *recorder, const struct item *item)
{
    item_ring_add(recorder->ring, item);
}

uint64_t recorder_reach_ns(const struct recorder *recorder)
{
    const struct trace_preamble *preamble = recorder->setup.preamble;

    return elapsed(MAX(preamble->start.time, item_ring_complete_since(recorder->ring)), preamble->now);
}

struct recorder *recorder_new(const struct recorder_setup *setup)
{
    struct recorder *recorder = allocate(sizeof(*recorder));

    recorder->setup = *setup;
    recorder->ring = item_ring_new(setup->settings->memory);
    stall_watch_set_ring(setup->watch, recorder->ring);
    recorder->open.number = 1;
    return recorder;
}

void recorder_reload(struct recorder *recorder)
{
    item_ring_resize(recorder->ring, recorder->setup.settings->memory);
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    stall_watch_set_ring(recorder->setup.watch, NULL);
    item_ring_free(recorder->ring);
    free(recorder);
}
