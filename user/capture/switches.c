#include "capture/switches.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "capture/offcpu.h"
#include "lib/base/log.h"
#include "lib/base/units.h"
#include "lib/perf/events.h"

/* A switch costs a microsecond or two more while it is watched. */
#define SWITCHES_A_SECOND_LIMIT 5000
#define RATE_WINDOW_NS (200 * NS_PER_MS)
#define PAUSE_NS (30 * NS_PER_S)
/* For each CPU. A process has a ring on each, so with many CPUs they are smaller. */
#define RING_PAGES 32
#define RING_PAGES_MANY_CPUS 8
#define RING_PAGES_ALWAYS 256

struct switch_record {
    struct perf_event_header header;
    uint32_t pid, thread;
    uint64_t time;
};

struct switches {
    pid_t pid;
    bool always;
    struct perf_events *events; /* NULL while paused */
    struct stretches stretches;
    uint64_t resume_at, window_start, window_count;
    bool lost;
};

struct switches *switches_new(pid_t pid, bool always)
{
    struct switches *switches = allocate(sizeof(*switches));

    *switches = (struct switches){.pid = pid, .always = always, .stretches.pid = pid};
    return switches;
}

static void close_events(struct switches *switches)
{
    perf_events_free(switches->events);
    switches->events = NULL;
    switches->resume_at = monotonic_ns() + PAUSE_NS;
    stretches_clear(&switches->stretches);
}

void switches_free(struct switches *switches)
{
    if (switches)
        close_events(switches);
    free(switches);
}

static void start_afresh(struct switches *switches, struct stream *stream)
{
    stretches_clear(&switches->stretches);
    switches->lost = false;
    switches->window_start = monotonic_ns();
    switches->window_count = 0;
    stretches_begin(&switches->stretches);
    stream_note(stream, NULL, .type = NOTE_SWITCHES, .time = switches->window_start, .pid = switches->pid,
                .value = {true});
}

static void say_no_descriptors(pid_t pid)
{
    static bool said;

    if (!said)
        say("thread states are left out for process %d, and maybe for later ones: they need a file "
            "descriptor "
            "for each thread and CPU, and too few are left.\n"
            "  Raise the limit (ulimit -n, or LimitNOFILE for the service).",
            pid);
    said = true;
}

static void resume(struct switches *switches, struct stream *stream)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = true,
        .context_switch = true,
        .inherit = true,
        .exclude_kernel = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
    size_t pages = sysconf(_SC_NPROCESSORS_CONF) > 2 ? RING_PAGES_MANY_CPUS : RING_PAGES;

    switches->events = perf_events_new(&attr, switches->always ? RING_PAGES_ALWAYS : pages);
    perf_events_use_spare_descriptors(switches->events);

    int error = perf_events_add_process(switches->events, switches->pid);
    if (error == -EMFILE || error == -ENFILE)
        say_no_descriptors(switches->pid);
    if (error) {
        say_debug("no thread states for process %d: %s", switches->pid, strerror(-error));
        close_events(switches);
    } else {
        start_afresh(switches, stream);
    }
}

static void pause_for_load(struct switches *switches, struct stream *stream, uint64_t since)
{
    static bool said;

    if (!said)
        say("thread states are paused while process %d switches threads over %s times a second.\n"
            "  To keep them, at a cost:  --thread-states always",
            switches->pid, format_count(SWITCHES_A_SECOND_LIMIT).text);
    said = true;
    close_events(switches);
    stream_note(stream, NULL, .type = NOTE_SWITCHES, .time = since, .pid = switches->pid);
}

static uint64_t time_of(const struct perf_event_header *record)
{
    return *(const uint64_t *)((const char *)record + record->size - sizeof(uint64_t));
}

static void take_record(void *context, const struct perf_event_header *header)
{
    struct switches *switches = context;
    const struct switch_record *record = (const void *)header;

    switches->lost |= header->type == PERF_RECORD_LOST;
    /* A forked child inherits the event, but has a watch of its own. */
    if (switches->lost || header->type != PERF_RECORD_SWITCH || (pid_t)record->pid != switches->pid)
        return;
    if (header->misc & PERF_RECORD_MISC_SWITCH_OUT) {
        stretches_leave(&switches->stretches, record->thread, record->time,
                        header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
        switches->window_count++;
    } else {
        stretches_return(&switches->stretches, record->thread, record->time);
    }
}

static bool is_too_busy(struct switches *switches, uint64_t now)
{
    uint64_t length = now - switches->window_start;
    bool over = switches->window_count * NS_PER_S > SWITCHES_A_SECOND_LIMIT * MAX(length, RATE_WINDOW_NS);

    if (length >= RATE_WINDOW_NS) {
        switches->window_start = now;
        switches->window_count = 0;
    }
    return over && !switches->always;
}

void switches_drain(struct switches *switches, struct stream *stream)
{
    uint64_t now = monotonic_ns();

    if (!switches->events) {
        if (now >= switches->resume_at)
            resume(switches, stream);
        return;
    }
    perf_events_merge(switches->events, now, time_of, take_record, switches);

    uint64_t known_until = switches->stretches.latest;
    stretches_send(&switches->stretches, stream);
    if (is_too_busy(switches, now)) {
        pause_for_load(switches, stream, known_until);
    } else if (switches->lost) {
        stream_note(stream, NULL, .type = NOTE_SWITCHES, .time = known_until, .pid = switches->pid);
        start_afresh(switches, stream);
    }
}
