#include "analysis/profile/hotspot_sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/profile/hotspot_sums.h"
#include "analysis/profile/rivals.h"
#include "analysis/profile/sampler.h"
#include "analysis/stats/callers.h"
#include "lib/base/log.h"
#include "lib/base/units.h"

#define FREQUENCY 199
#define STACK_SIZE (16 << 10)
/* The allowance: this many samples at once, and this many more each second. */
#define BURST_SAMPLES 2000
#define SAMPLES_A_SECOND 80
#define PROCESS_LIMIT 16
#define SETTLE_PERIOD_NS (250 * NS_PER_MS)
#define HOLD_NS (500 * NS_PER_MS)
#define SEND_PERIOD_NS (5 * NS_PER_S)
/* A thread that switched this soon before another one woke has probably woken it. */
#define WAKING_NS NS_PER_MS
/* From this share of the time in waits for a CPU, we look who has the CPUs. */
#define CONTENDED_SHARE 0.1
#define LONGEST_RIVALS_PERIOD_NS (4 * NS_PER_S)

struct recent_thread {
    struct track track;
    uint64_t switched_at, seen_at;
    bool runs;
};

struct state_poll {
    uint32_t thread;
    struct span span;
    bool runnable;
};

struct hotspot_sampler {
    struct sink sink;
    struct selection selection;
    struct profile_source source;
    struct sampler *sampler;
    struct builder builder;
    struct hotspot_sums sums;
    struct place_cache places;

    bool is_on, has_new_process, has_failed;
    double allowance;
    uint64_t tick, stepped_at, settled_at, sent_at;

    struct recent_thread recent[16];
    struct state_poll polls[64]; /* a ring */
    size_t poll_count;
    struct track callers[8]; /* a ring: of the latest tasks */
    size_t task_count;

    struct cpu_rivals rivals;
    struct track waiter;
    uint64_t waited_ns, rivals_period_ns;
};

static void note_activity(struct hotspot_sampler *self, const struct profile_record *record)
{
    struct recent_thread *slot = self->recent;

    for (struct recent_thread *each = slot; each < self->recent + COUNT_OF(self->recent); each++) {
        if (each->track.thread == record->thread) {
            slot = each;
            break;
        }
        slot = each->seen_at < slot->seen_at ? each : slot;
    }
    if (slot->track.thread != record->thread)
        *slot = (struct recent_thread){.track = {record->pid, record->thread}};
    slot->seen_at = record->time;
    slot->runs = record->kind == RECORD_SAMPLE || record->kind == RECORD_RESUME;
    if (record->kind != RECORD_SAMPLE)
        slot->switched_at = record->time;
}

/* No record names the waker, so this is a guess. It counts only if most sleeps at a place agree. */
static uint32_t guess_waker(const struct hotspot_sampler *self, const struct stack_sample *sleep)
{
    uint64_t woke_at = sleep->time + sleep->weight_ns, latest = sleep->time;
    uint32_t waker = 0;

    for (const struct recent_thread *each = self->recent; each < self->recent + COUNT_OF(self->recent);
         each++) {
        uint64_t time = MAX(each->switched_at, each->runs ? elapsed(WAKING_NS, woke_at) : 0);

        if (each->track.pid == sleep->pid && each->track.thread != sleep->thread && time >= latest) {
            latest = time;
            waker = each->track.thread;
        }
    }
    return waker;
}

static void take_stack(void *context, const struct stack_sample *sample)
{
    struct hotspot_sampler *self = context;
    struct placed_sample placed = {.sample = *sample,
                                   .place = *place_cache_get(&self->places, sample->stack, &self->source)};
    bool sleeps = sample->off_cpu && !sample->preempted;

    if (placed.place.is_runtime_thread)
        return;
    if (sample->preempted) {
        self->waited_ns += sample->weight_ns;
        self->waiter = (struct track){sample->pid, sample->thread};
    }
    if (sleeps && placed.place.wait == WAIT_QUEUE)
        placed.waker = guess_waker(self, sample);
    for (const struct state_poll *poll = self->polls; sleeps && poll < self->polls + COUNT_OF(self->polls);
         poll++) {
        if (poll->thread == sample->thread && poll->span.from > sample->time &&
            poll->span.to < sample->time + sample->weight_ns) {
            placed.polls++;
            placed.runnable += poll->runnable;
            self->waited_ns += poll->runnable * MIN(sample->weight_ns, SETTLE_PERIOD_NS);
        }
    }
    hotspot_sums_add(&self->sums, &placed);
}

static void take_record(void *context, const struct profile_record *record,
                        const struct thread_snapshot *snapshot)
{
    struct hotspot_sampler *self = context;

    /* The kernel has paid for a lost sample too. Each switch makes three records. */
    if (record->kind == RECORD_LOSS)
        self->allowance -= record->lost / 3.0;
    else if (record->kind == RECORD_RESUME || (snapshot && !snapshot->at_switch))
        self->allowance--;
    builder_take(&self->builder, record, snapshot);
    if (record->kind == RECORD_SAMPLE || (record->kind >= RECORD_EXIT && record->kind <= RECORD_RESUME))
        note_activity(self, record);
}

static void take_task(struct hotspot_sampler *self, const struct task *task)
{
    uint64_t waited_ns = MAX(task->states.wait_ns, task->states.between_waiting_ns);

    if (!selection_has(&self->selection, task->pid) && self->selection.ids.count < PROCESS_LIMIT) {
        *array_append(&self->selection.ids) = task->pid;
        self->has_new_process = true;
    }
    self->callers[self->task_count++ % COUNT_OF(self->callers)] = (struct track){task->pid, task->thread};
    self->waited_ns += waited_ns;
    if (waited_ns || !self->waiter.pid)
        self->waiter = (struct track){task->pid, task->thread};
}

static void forget_process(struct hotspot_sampler *self, pid_t pid)
{
    pid_array *pids = &self->selection.ids;

    for (size_t i = pids->count; i-- > 0;) {
        if (pids->items[i] == pid)
            pids->items[i] = pids->items[--pids->count];
    }
}

static void take_item(struct sink *sink, const struct item *item)
{
    struct hotspot_sampler *self = CONTAINER_OF(sink, struct hotspot_sampler, sink);

    if (item->kind == ITEM_TASK && !(item->task->pid & FOREIGN_PID))
        take_task(self, item->task);
    else if (item->kind == ITEM_EXIT)
        forget_process(self, item->exit->pid);
    else if (item->kind == ITEM_TICK)
        self->tick = item->tick;
    hotspot_sums_take_item(&self->sums, item);
}

struct hotspot_sampler *hotspot_sampler_new(void)
{
    struct hotspot_sampler *self = allocate(sizeof(*self));

    self->sink.take = take_item;
    self->selection.kind = SELECT_PROCESSES;
    self->sums.source = &self->source;
    self->allowance = BURST_SAMPLES;
    self->sampler = sampler_open_light(
        &self->selection, &(struct sampler_options){.frequency = FREQUENCY, .stack_size = STACK_SIZE},
        &self->source);
    return self;
}

void hotspot_sampler_free(struct hotspot_sampler *self)
{
    if (!self)
        return;
    sampler_close(self->sampler);
    builder_clear(&self->builder);
    hotspot_sums_clear(&self->sums);
    cpu_rivals_clear(&self->rivals);
    place_cache_clear(&self->places);
    profile_source_clear(&self->source);
    free(self->selection.ids.items);
    free(self);
}

struct sink *hotspot_sampler_sink(struct hotspot_sampler *self)
{
    return &self->sink;
}

static void pause_sampling(struct hotspot_sampler *self)
{
    sampler_pause(self->sampler);
    builder_clear(&self->builder);
    memset(self->recent, 0, sizeof(self->recent));
    self->is_on = false;
}

static void resume_sampling(struct hotspot_sampler *self)
{
    self->builder = (struct builder){.source = &self->source, .handle = take_stack, .context = self};

    int error = sampler_resume(self->sampler, take_record, self);
    self->is_on = !error;
    self->has_new_process = false;
    self->has_failed = error && error != -ESRCH;
    if (self->has_failed)
        say("the findings will name no functions, because sampling failed: %s.", strerror(-error));
}

/* Where the kernel keeps no sum of waits for a CPU, only /proc tells such a wait from sleep. */
static void poll_a_caller(struct hotspot_sampler *self)
{
    uint32_t thread = self->callers[self->poll_count % MIN(self->task_count, COUNT_OF(self->callers))].thread;
    uint64_t before = monotonic_ns();
    bool runnable = thread && proc_state(thread) == 'R';

    self->polls[self->poll_count++ % COUNT_OF(self->polls)] =
        (struct state_poll){thread, {before, monotonic_ns()}, runnable};
}

/* A reading goes through all of /proc, so they become rarer while the waits go on. */
static void watch_rivals(struct hotspot_sampler *self, struct stream *stream, uint64_t now)
{
    uint64_t since = self->rivals.read_at ?: self->settled_at;
    bool is_contended = self->waited_ns > CONTENDED_SHARE * (now - since);

    if (self->rivals.read_at && now - self->rivals.read_at < self->rivals_period_ns)
        return;
    self->waited_ns = 0;
    /* Who ran after the waits were over says nothing about them. */
    if (!is_contended) {
        cpu_rivals_clear(&self->rivals);
        return;
    }
    cpu_rivals_read(&self->rivals, self->waiter, stream, self->tick);
    self->rivals_period_ns =
        clamp(2 * self->rivals_period_ns, SETTLE_PERIOD_NS / 2, LONGEST_RIVALS_PERIOD_NS);
}

void hotspot_sampler_step(struct hotspot_sampler *self, struct stream *stream)
{
    uint64_t now = monotonic_ns();

    if (self->has_failed || !self->task_count)
        return;
    if (!self->stepped_at)
        self->stepped_at = self->settled_at = self->sent_at = now;

    /* A reading of Python's frames costs about as much as a sample. */
    int gain = SAMPLES_A_SECOND - (self->is_on && sampler_reads_python(self->sampler) ? FREQUENCY : 0);
    self->allowance =
        MIN(BURST_SAMPLES, self->allowance + (double)(now - self->stepped_at) * gain / NS_PER_S);
    self->stepped_at = now;
    if (self->is_on) {
        poll_a_caller(self);
        sampler_drain(self->sampler);
    }
    if (self->is_on && (self->allowance <= 0 || self->has_new_process))
        pause_sampling(self);
    if (!self->is_on && self->selection.ids.count && self->allowance >= BURST_SAMPLES / 2.0)
        resume_sampling(self);
    if (now - self->settled_at >= SETTLE_PERIOD_NS) {
        watch_rivals(self, stream, now);
        hotspot_sums_settle(&self->sums, elapsed(HOLD_NS, now));
        self->settled_at = now;
    }
    if (now - self->sent_at >= SEND_PERIOD_NS) {
        hotspot_sums_send(&self->sums, stream, self->tick);
        self->sent_at = now;
    }
}

void hotspot_sampler_finish(struct hotspot_sampler *self, struct stream *stream)
{
    if (self->is_on)
        pause_sampling(self);
    hotspot_sums_settle(&self->sums, monotonic_ns());
    hotspot_sums_send(&self->sums, stream, self->tick);
}
