#include "capture/offcpu.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/units.h"
#include "lib/perf/events.h"
#include "lib/system/proc.h"

/* Shorter stretches count as running: they explain nothing, and would be most of a trace. */
#define SHORTEST_NS (100 * NS_PER_US)
/* After this long without a switch, we look whether a thread still exists. */
#define SILENCE_NS (10 * NS_PER_S)
#define OPEN_SUMS_LIMIT 512

struct stretch {
    uint64_t from, to;
    bool preempted;
};

struct switched_thread {
    struct stretch current; /* `from` is 0 while it runs */
    ARRAY(struct stretch) ended;
    uint64_t heard_of;
    int sums;              /* its schedstat, or -1 */
    uint64_t waited_ns;    /* the kernel's sum, when we last read it */
    uint64_t explained_ns; /* since then: stretches that were all waiting, or too short to tell */
};

struct sender {
    const struct stretches *stretches;
    struct stream *stream;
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

static struct switched_thread *thread_for(struct stretches *stretches, uint32_t id, uint64_t time)
{
    struct switched_thread *thread = table_get(&stretches->threads, 0, id);

    if (!thread) {
        table_put(&stretches->threads, 0, id, thread = allocate(sizeof(*thread)));
        thread->sums =
            table_count(&stretches->threads) <= OPEN_SUMS_LIMIT ? open_sums(stretches->pid, id) : -1;
    }
    stretches->latest = thread->heard_of = time;
    return thread;
}

void stretches_begin(struct stretches *stretches)
{
    uint64_t now = monotonic_ns();
    pid_array ids = {0};

    proc_list_threads(stretches->pid, &ids);
    array_for_each(id, &ids)
        stretches->has_sums |= read_waited(thread_for(stretches, *id, now));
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

void stretches_clear(struct stretches *stretches)
{
    table_clear(&stretches->threads, free_thread);
}

void stretches_leave(struct stretches *stretches, uint32_t thread, uint64_t time, bool preempted)
{
    thread_for(stretches, thread, time)->current = (struct stretch){.from = time, .preempted = preempted};
}

void stretches_return(struct stretches *stretches, uint32_t id, uint64_t time)
{
    struct switched_thread *thread = thread_for(stretches, id, time);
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

static bool could_hold(const struct stretch *stretch, uint64_t wait_ns)
{
    return !stretch->preempted && stretch->to - stretch->from >= wait_ns - wait_ns / 8;
}

static void send_ended(const struct sender *sender, pid_t id, struct switched_thread *thread)
{
    uint64_t wait_ns = take_woken_wait(thread);
    size_t holders = 0;

    array_for_each(stretch, &thread->ended)
        holders += could_hold(stretch, wait_ns);
    array_for_each(stretch, &thread->ended) {
        uint64_t most_ns = MIN(wait_ns, stretch->to - stretch->from);
        bool has_it = holders == 1 && could_hold(stretch, wait_ns) && most_ns >= SHORTEST_NS;

        stream_note(sender->stream, NULL, .type = NOTE_OFF_CPU, .time = stretch->to,
                    .pid = sender->stretches->pid, .tid = id,
                    .value = {stretch->from, stretch->preempted, most_ns, has_it ? most_ns : 0,
                              sender->stretches->has_sums});
    }
    thread->ended.count = 0;
}

static bool send_thread(void *context, uint64_t group, uint64_t id, void *value)
{
    const struct sender *sender = context;
    struct switched_thread *thread = value;

    (void)group;
    if (thread->ended.count)
        send_ended(sender, id, thread);
    if (elapsed(thread->heard_of, sender->stretches->latest) < SILENCE_NS)
        return false;
    thread->heard_of = sender->stretches->latest;
    if (proc_status_number(id, "Tgid:") == sender->stretches->pid)
        return false;
    free_thread(thread);
    return true;
}

void stretches_send(struct stretches *stretches, struct stream *stream)
{
    table_sweep(&stretches->threads, send_thread, &(struct sender){stretches, stream});
}
