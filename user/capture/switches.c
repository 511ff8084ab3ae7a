#include "capture/switches.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/table.h"
#include "lib/base/units.h"
#include "lib/perf/events.h"
#include "lib/python/watch.h"
#include "model/decoder/thread_states.h"

/* A switch costs a microsecond or two more while it is watched. */
#define SWITCHES_A_SECOND_LIMIT 5000
#define RATE_WINDOW_NS (200 * NS_PER_MS)
#define PAUSE_NS (30 * NS_PER_S)
/* For each CPU. A process has a ring on each, so with many CPUs they are smaller. */
#define RING_PAGES 32
#define RING_PAGES_MANY_CPUS 8
#define RING_PAGES_ALWAYS 256
/* Shorter periods count as running: they explain nothing, and would be most of a trace. */
#define SHORTEST_NS (100 * NS_PER_US)
/* After this long without a switch, we look whether a thread still exists. */
#define SILENCE_NS (10 * NS_PER_S)
#define OPEN_SUMS_LIMIT 512
/* A thread that waits for the GIL wakes every 5 ms, and each of those sleeps should have a reading.
 * This is also the rate of the findings' samples, so that the helper wakes once for both. */
#define GIL_PERIOD_NS (NS_PER_S / 199)

struct offcpu_period {
    uint64_t from, to;
    bool preempted;
};

struct switched_thread {
    struct offcpu_period current; /* `from` is 0 while it runs */
    ARRAY(struct offcpu_period) ended;
    uint64_t heard_of;
    int sums;              /* its schedstat, or -1 */
    uint64_t waited_ns;    /* the kernel's sum, when we last read it */
    uint64_t explained_ns; /* since then: periods that were all waiting, or too short to tell */
};

struct switches {
    pid_t pid;
    bool always;
    struct perf_events *events;  /* NULL while paused */
    struct python_watch *python; /* NULL too unless it is a Python process */
    struct stream *stream;
    struct table threads;
    uint64_t latest; /* the time of the last switch */
    bool has_sums;   /* the kernel keeps them */
    uint64_t resume_at, window_start, window_count;
    bool lost;
};

/* Kept open, since finding the file anew costs more than all else here. */
static int open_sums(pid_t pid, pid_t thread)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/task/%d/schedstat", pid, thread);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || descriptor_is_spare(fd))
        return fd;
    close(fd);
    return -1;
}

/* The file holds the time on a CPU, the time waiting for one, and the number of turns; or zeros. */
static bool read_waited(struct switched_thread *thread)
{
    char text[96] = "", *rest;

    if (thread->sums < 0 || pread(thread->sums, text, sizeof(text) - 1, 0) <= 0 ||
        strcmp(text, "0 0 0\n") == 0 || !(rest = strchr(text, ' ')))
        return false;
    thread->waited_ns = strtoull(rest, NULL, 10);
    return true;
}

static struct switched_thread *thread_for(struct switches *switches, uint32_t id, uint64_t time)
{
    struct switched_thread *thread = table_get(&switches->threads, 0, id);

    if (!thread) {
        table_put(&switches->threads, 0, id, thread = allocate(sizeof(*thread)));
        thread->sums = table_count(&switches->threads) <= OPEN_SUMS_LIMIT ? open_sums(switches->pid, id) : -1;
    }
    switches->latest = thread->heard_of = time;
    return thread;
}

/* Notes where the threads' sums stand. */
static void read_sums(struct switches *switches)
{
    uint64_t now = monotonic_ns();
    pid_array ids = {0};

    proc_list_threads(switches->pid, &ids);
    array_for_each(id, &ids)
        switches->has_sums |= read_waited(thread_for(switches, *id, now));
    free(ids.items);
}

static void free_thread(void *value)
{
    struct switched_thread *thread = value;

    if (thread->sums >= 0)
        close(thread->sums);
    free(thread->ended.items);
    free(thread);
}

static void take_resume(struct switches *switches, uint32_t id, uint64_t time)
{
    struct switched_thread *thread = thread_for(switches, id, time);
    uint64_t length = thread->current.from ? elapsed(thread->current.from, time) : 0;

    thread->current.to = time;
    if (length >= SHORTEST_NS)
        *array_append(&thread->ended) = thread->current;
    if (length < SHORTEST_NS || thread->current.preempted)
        thread->explained_ns += length;
    thread->current.from = 0;
}

/* How long the thread waited for a CPU after being woken, in all of the sleeps that have ended. */
static uint64_t take_woken_wait(struct switched_thread *thread)
{
    uint64_t before = thread->waited_ns + thread->explained_ns;

    thread->explained_ns = 0;
    return read_waited(thread) ? elapsed(before, thread->waited_ns) : 0;
}

static bool could_hold(const struct offcpu_period *period, uint64_t wait_ns)
{
    return !period->preempted && period->to - period->from >= wait_ns - wait_ns / 8;
}

/* Returns the size of the note; 0 unless the thread was seen to wait for the GIL in that period. */
static size_t describe_gil_wait(const struct switches *switches, pid_t id, const struct offcpu_period *period,
                                struct gil_note *note)
{
    const struct python_reading *reading =
        switches->python ? python_watch_between(switches->python, id, period->from, period->to) : NULL;

    if (!reading || period->preempted)
        return 0;
    *note = (struct gil_note){.holder = reading->gil_holder, .is_holder_asleep = reading->is_holder_asleep};
    memcpy(note->name, reading->name, sizeof(note->name));
    memcpy(note->holder_name, reading->holder_name, sizeof(note->holder_name));
    return sizeof(*note);
}

static void send_ended(const struct switches *switches, pid_t id, struct switched_thread *thread)
{
    uint64_t wait_ns = take_woken_wait(thread);
    size_t holders = 0;

    array_for_each(period, &thread->ended)
        holders += could_hold(period, wait_ns);
    array_for_each(period, &thread->ended) {
        uint64_t most_ns = MIN(wait_ns, period->to - period->from);
        bool has_it = holders == 1 && could_hold(period, wait_ns) && most_ns >= SHORTEST_NS;
        struct event head = {
            .type = NOTE_OFF_CPU,
            .time = period->to,
            .pid = switches->pid,
            .tid = id,
            .value = {period->from, period->preempted, most_ns, has_it ? most_ns : 0, switches->has_sums}};
        struct gil_note gil;

        stream_send(switches->stream, &head, &gil, describe_gil_wait(switches, id, period, &gil));
    }
    thread->ended.count = 0;
}

static bool send_thread(void *context, uint64_t group, uint64_t id, void *value)
{
    const struct switches *switches = context;
    struct switched_thread *thread = value;

    (void)group;
    if (thread->ended.count)
        send_ended(switches, id, thread);
    if (elapsed(thread->heard_of, switches->latest) < SILENCE_NS)
        return false;
    thread->heard_of = switches->latest;
    if (proc_status_number(id, "Tgid:") == switches->pid)
        return false;
    free_thread(thread);
    return true;
}

struct switches *switches_new(pid_t pid, bool always, struct stream *stream)
{
    struct switches *switches = allocate(sizeof(*switches));

    *switches = (struct switches){.pid = pid, .always = always, .stream = stream};
    return switches;
}

static void close_events(struct switches *switches)
{
    perf_events_free(switches->events);
    switches->events = NULL;
    python_watch_stop(switches->python);
    switches->python = NULL;
    switches->resume_at = monotonic_ns() + PAUSE_NS;
    table_clear(&switches->threads, free_thread);
}

void switches_free(struct switches *switches)
{
    if (switches)
        close_events(switches);
    free(switches);
}

static void restart(struct switches *switches)
{
    table_clear(&switches->threads, free_thread);
    switches->lost = false;
    switches->window_start = monotonic_ns();
    switches->window_count = 0;
    read_sums(switches);
    stream_note(switches->stream, NULL, .type = NOTE_SWITCHES, .time = switches->window_start,
                .pid = switches->pid, .value = {true});
}

static void say_no_descriptors(pid_t pid)
{
    static bool said;

    if (!said)
        say("thread states are left out for process %d, and maybe for later ones: they need a file "
            "descriptor for each thread and CPU, and too few are left.\n"
            "  Raise the limit (ulimit -n, or LimitNOFILE for the service).",
            pid);
    said = true;
}

static void watch_gil(struct switches *switches)
{
    struct python_interpreter interpreter;

    if (python_interpreter_of(switches->pid, &interpreter))
        switches->python = python_watch_start(switches->pid, &interpreter, PYTHON_GIL_WAITS, GIL_PERIOD_NS);
}

static void resume(struct switches *switches)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .context_switch = true,
        .inherit = true,
        .exclude_kernel = true,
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
        watch_gil(switches);
        restart(switches);
    }
}

static void pause_for_load(struct switches *switches)
{
    static bool said;

    if (!said)
        say("thread states are paused while process %d switches threads over %s times a second.\n"
            "  To keep them, at a cost:  --thread-states always",
            switches->pid, format_count(SWITCHES_A_SECOND_LIMIT).text);
    said = true;
    close_events(switches);
    stream_note(switches->stream, NULL, .type = NOTE_SWITCHES, .time = switches->latest,
                .pid = switches->pid);
}

static void take_record(void *context, const struct perf_record *record)
{
    struct switches *switches = context;

    switches->lost |= record->kind == PERF_LOSS;
    /* A forked child inherits the event, but is watched separately. */
    if (switches->lost || record->pid != switches->pid)
        return;
    if (record->kind == PERF_SLEEP || record->kind == PERF_PREEMPT) {
        thread_for(switches, record->thread, record->time)->current =
            (struct offcpu_period){.from = record->time, .preempted = record->kind == PERF_PREEMPT};
        switches->window_count++;
    } else if (record->kind == PERF_RESUME) {
        take_resume(switches, record->thread, record->time);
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

void switches_drain(struct switches *switches)
{
    uint64_t now = monotonic_ns();

    if (!switches->events) {
        if (now >= switches->resume_at)
            resume(switches);
        return;
    }
    perf_events_merge(switches->events, now, take_record, switches);
    if (switches->python)
        python_watch_collect();
    table_sweep(&switches->threads, send_thread, switches);
    if (switches->python)
        python_watch_forget(switches->python, now);
    if (is_too_busy(switches, now)) {
        pause_for_load(switches);
    } else if (switches->lost) {
        stream_note(switches->stream, NULL, .type = NOTE_SWITCHES, .time = switches->latest,
                    .pid = switches->pid);
        restart(switches);
    }
}
