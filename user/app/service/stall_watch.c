#include "app/service/stall_watch.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "app/service/item_ring.h"
#include "app/service/rhythm.h"
#include "app/service/stall_place.h"
#include "lib/base/log.h"
#include "lib/base/table.h"
#include "lib/base/units.h"
#include "lib/system/descendants.h"
#include "lib/system/reader.h"

#define THREAD_LIMIT 128
#define CHILD_LIMIT 4
#define PLACES_KEPT 64
/* Well before a stall is an incident, since a short one would be over by then. */
#define OVERDUE_RULE ((struct slow_rule){.margin_ns = 20 * NS_PER_MS, .outlier = true})
/* A shorter stall than this, above the usual silence, gets no place. */
#define LEAST_EXCESS_NS (40 * NS_PER_MS)
#define FORGET_AFTER_NS (30 * NS_PER_S)
/* When the table is full, as with a new thread for each task. */
#define FORGET_SOON_AFTER_NS (500 * NS_PER_MS)
#define CHILD_PATIENCE_NS (5 * NS_PER_S)
#define FINISH_PATIENCE_NS (2 * NS_PER_S)
/* The children may use one part in this many of a CPU, and may save up for a series of stalls. */
#define CPU_SHARE_ONE_IN 100
#define CPU_SAVINGS_NS (10 * NS_PER_S)
/* It stands for all threads of a process. When they are all silent, we look at the main one. */
#define ANY_THREAD 0

struct timed_thread {
    struct rhythm silences; /* between its events */
    uint64_t added, last_event;
    uint64_t looked_after; /* `last_event`, when we last started to look */
    struct stall_child *child;
};

struct stall_child {
    pid_t pid; /* 0: a free slot */
    int socket;
    struct timed_thread *thread; /* NULL once the child was told to end */
    struct stall_target target;
    uint64_t started;
};

struct stall_watch {
    struct stream events;
    struct table threads;
    struct item_ring *ring; /* or NULL */
    struct stall_child children[CHILD_LIMIT];
    struct stall_place places[PLACES_KEPT]; /* a ring */
    size_t place_count;
    uint64_t now, cpu_ns;
    uint64_t debt_ns; /* what the children have used beyond their share of the CPU */
};

/* A stall that turned out short is not worth reading the symbols for. */
static void end_stall(struct timed_thread *thread, uint64_t time)
{
    struct stall_child *child = thread->child;

    if (!child)
        return;
    if (time < child->target.long_from)
        kill(child->pid, SIGKILL);
    else
        send(child->socket, &time, sizeof(time), MSG_NOSIGNAL | MSG_DONTWAIT);
    child->thread = NULL;
    thread->child = NULL;
}

static void free_thread(void *value)
{
    end_stall(value, monotonic_ns());
    rhythm_free(&((struct timed_thread *)value)->silences);
    free(value);
}

static void add_thread(struct stall_watch *watch, uint32_t pid, uint32_t id)
{
    struct timed_thread *thread;

    if (table_get(&watch->threads, pid, id) || table_count(&watch->threads) >= THREAD_LIMIT ||
        ((pid | id) & FOREIGN_PID))
        return;
    table_put(&watch->threads, pid, id, thread = allocate(sizeof(*thread)));
    thread->added = watch->now;
}

static void add_track(struct stall_watch *watch, uint32_t pid, uint32_t thread)
{
    if (!thread)
        return;
    add_thread(watch, pid, ANY_THREAD);
    add_thread(watch, pid, thread);
}

void stall_watch_take(struct stall_watch *watch, const struct item *item)
{
    if (item->kind == ITEM_TASK) {
        add_track(watch, item->task->pid, item->task->thread);
        add_track(watch, item->task->pid, item->task->result_thread);
    } else if (item->kind == ITEM_SPAN) {
        add_track(watch, item->annotation->track.pid, item->annotation->track.thread);
    } else if (item->kind == ITEM_EXIT) {
        table_remove_group(&watch->threads, item->exit->pid, free_thread);
    }
}

static void note_event(struct timed_thread *thread, uint64_t time)
{
    if (!thread || time <= thread->last_event)
        return;

    uint64_t silence = time - thread->last_event;
    bool is_stall = thread->child && time >= thread->child->target.long_from;
    if (thread->last_event)
        rhythm_add(&thread->silences, time, silence, is_stall);
    thread->last_event = time;
    end_stall(thread, time);
}

static void take_event(struct stream *stream, const struct event *event)
{
    struct stall_watch *watch = CONTAINER_OF(stream, struct stall_watch, events);
    struct timed_thread *process = table_get(&watch->threads, event->pid, ANY_THREAD);

    if (!process)
        return;
    note_event(process, event->time);
    note_event(table_get(&watch->threads, event->pid, event->tid), event->time);
}

/* If the symbols do not fit in the service's memory limit, the child must go, and not the service. */
static void offer_to_oom_killer(void)
{
    FILE *file = fopen("/proc/self/oom_score_adj", "we");

    if (file) {
        fputs("1000", file);
        fclose(file);
    }
}

/* A read of the program can hang, and its symbols take memory. Neither may happen in the service itself. */
static _Noreturn void be_the_child(struct item_ring *ring, const struct stall_target *target, int socket)
{
    struct stall_place place;

    offer_to_oom_killer();
    socket = dup2(socket, STDIN_FILENO);
    closefrom(socket + 1);
    say_mute(true);
    reader_work_directly();
    if (ring)
        item_ring_free(ring);
    if (stall_find_place(target, socket, &place))
        send(socket, &place, sizeof(place), MSG_NOSIGNAL);
    _exit(0);
}

static void start_child(struct stall_watch *watch, struct timed_thread *thread,
                        const struct stall_target *target)
{
    struct stall_child *child = watch->children;
    int ends[2];

    while (child < watch->children + CHILD_LIMIT && child->pid)
        child++;
    if (child == watch->children + CHILD_LIMIT || watch->debt_ns > CPU_SAVINGS_NS ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    thread->looked_after = thread->last_event;

    pid_t pid = fork();
    if (pid == 0)
        be_the_child(watch->ring, target, ends[1]);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return;
    }
    descendants_exclude(pid, true);
    *child = (struct stall_child){pid, ends[0], thread, *target, watch->now};
    thread->child = child;
}

static bool check_thread(void *context, uint64_t pid, uint64_t id, void *value)
{
    struct stall_watch *watch = context;
    struct timed_thread *thread = value;
    uint64_t silence = elapsed(MAX(thread->last_event, thread->added), watch->now);
    const struct sample_window *usual = rhythm_periods(&thread->silences);
    bool is_full = table_count(&watch->threads) >= THREAD_LIMIT;

    if (silence > (is_full && !usual ? FORGET_SOON_AFTER_NS : FORGET_AFTER_NS)) {
        free_thread(thread);
        return true;
    }
    if (usual && thread->looked_after != thread->last_event && silence > slow_limit(usual, OVERDUE_RULE) &&
        (id != ANY_THREAD || !table_get(&watch->threads, pid, pid)))
        start_child(watch, thread,
                    &(struct stall_target){pid, id == ANY_THREAD ? pid : id, usual->median,
                                           thread->last_event + usual->median + LEAST_EXCESS_NS});
    return false;
}

static void charge(struct stall_watch *watch, struct rusage *usage)
{
    timeradd(&usage->ru_utime, &usage->ru_stime, &usage->ru_utime);

    uint64_t used = usage->ru_utime.tv_sec * NS_PER_S + usage->ru_utime.tv_usec * NS_PER_US;
    watch->cpu_ns += used;
    watch->debt_ns += used;
}

static void collect(struct stall_watch *watch, struct stall_child *child)
{
    struct stall_place place;
    struct rusage usage = {0};

    if (!child->pid)
        return;

    bool has_ended = wait4(child->pid, NULL, WNOHANG, &usage) != 0;
    if (recv(child->socket, &place, sizeof(place), MSG_DONTWAIT) == sizeof(place))
        watch->places[watch->place_count++ % PLACES_KEPT] = place;
    if (!has_ended) {
        if (elapsed(child->started, watch->now) > CHILD_PATIENCE_NS)
            kill(child->pid, SIGKILL);
        return;
    }
    charge(watch, &usage);
    descendants_exclude(child->pid, false);
    close(child->socket);
    if (child->thread)
        child->thread->child = NULL;
    *child = (struct stall_child){0};
}

static void collect_all(struct stall_watch *watch)
{
    uint64_t now = monotonic_ns();

    watch->debt_ns = elapsed(elapsed(watch->now, now) / CPU_SHARE_ONE_IN, watch->debt_ns);
    watch->now = now;
    for (size_t i = 0; i < CHILD_LIMIT; i++)
        collect(watch, &watch->children[i]);
}

void stall_watch_step(struct stall_watch *watch)
{
    collect_all(watch);
    table_sweep(&watch->threads, check_thread, watch);
}

bool stall_watch_is_busy(const struct stall_watch *watch, uint64_t time)
{
    for (const struct stall_child *child = watch->children; child < watch->children + CHILD_LIMIT; child++) {
        if (child->pid && child->started < time && elapsed(child->started, watch->now) <= CHILD_PATIENCE_NS)
            return true;
    }
    return false;
}

void stall_watch_finish(struct stall_watch *watch)
{
    uint64_t deadline = monotonic_ns() + FINISH_PATIENCE_NS;

    table_clear(&watch->threads, free_thread);
    for (collect_all(watch); stall_watch_is_busy(watch, UINT64_MAX) && watch->now < deadline;
         collect_all(watch))
        poll(NULL, 0, 5);
}

/* The place of the alarm's own thread if `own`, else that of another one which did not just wait for it. */
static const struct stall_place *find_place(const struct stall_watch *watch, const struct alarm *alarm,
                                            bool own)
{
    const struct stall_place *best = NULL;

    for (size_t i = 0; i < MIN(watch->place_count, PLACES_KEPT); i++) {
        const struct stall_place *place = &watch->places[i];
        uint64_t overlap = span_overlap(place->seen, alarm->stall);

        if (place->pid == alarm->stalled.pid && (place->thread == alarm->stalled.thread) == own &&
            (own || !place->waits_for_thread) && overlap > span_length(place->seen) / 2 &&
            (!best || overlap > span_overlap(best->seen, alarm->stall)))
            best = place;
    }
    return best;
}

void stall_watch_explain(const struct stall_watch *watch, struct alarm *alarm)
{
    const struct stall_place *own = find_place(watch, alarm, true);
    /* A worker that waits for work says little. The thread that should have fed it says more. */
    const struct stall_place *other = !own || own->waits_for_thread ? find_place(watch, alarm, false) : NULL;

    snprintf(alarm->where, sizeof(alarm->where), "%s%s%s", own ? own->text : "", own && other ? ", and " : "",
             other ? other->text : "");
}

bool stall_watch_saw_wait_for_work(const struct stall_watch *watch, const struct alarm *alarm)
{
    const struct stall_place *own = find_place(watch, alarm, true);

    return own && own->waits_for_work && !find_place(watch, alarm, false);
}

uint64_t stall_watch_cpu_ns(const struct stall_watch *watch)
{
    return watch->cpu_ns;
}

struct stream *stall_watch_events(struct stall_watch *watch)
{
    return &watch->events;
}

struct stall_watch *stall_watch_new(void)
{
    struct stall_watch *watch = allocate(sizeof(*watch));

    watch->events.take = take_event;
    watch->now = monotonic_ns();
    return watch;
}

void stall_watch_set_ring(struct stall_watch *watch, struct item_ring *ring)
{
    watch->ring = ring;
}

void stall_watch_free(struct stall_watch *watch)
{
    for (size_t i = 0; i < CHILD_LIMIT; i++) {
        if (watch->children[i].pid)
            kill(watch->children[i].pid, SIGKILL);
    }
    stall_watch_finish(watch);
    free(watch);
}
