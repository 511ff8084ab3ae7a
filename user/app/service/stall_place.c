#include "app/service/stall_place.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "analysis/profile/builder.h"
#include "analysis/profile/initial_state.h"
#include "analysis/profile/place.h"
#include "analysis/profile/sampler.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/python/stack.h"

#define LOOK_EVERY_MS 5
#define LOOK_LIMIT 200
#define SLEEP_LIMIT 16
#define SAMPLE_FREQUENCY 251
#define SAMPLE_LIMIT 512
/* With less, having no sample does not show that the thread had no CPU. */
#define LEAST_SAMPLED_NS (20 * NS_PER_MS)
#define NAME_WIDTH 70

/* What the thread did: it slept in one place, or it was ready to run. */
struct activity {
    bool asleep;
    struct thread_sleep sleep;
    struct thread_snapshot snapshot;
    const struct stack *stack;  /* NULL until it is unwound */
    const struct stack *python; /* its Python frames, or NULL */
    uint64_t ns;
};

struct look {
    uint64_t time;
    struct activity *activity;
};

struct observer {
    const struct stall_target *target;
    char name[COMM_SIZE];
    struct activity runnable, sleeps[SLEEP_LIMIT];
    struct look looks[LOOK_LIMIT];
    struct stack_sample samples[SAMPLE_LIMIT]; /* on a CPU */
    size_t sleep_count, look_count, sample_count;

    bool is_python;
    struct python_interpreter interpreter;
    struct selection selection;
    struct profile_source source;
    struct builder builder;
    struct sampler *sampler;
    bool knows_mappings, tried_sampling;
    uint64_t sampled_from;      /* 0 unless it samples */
    struct activity *unwinding; /* gets the builder's next stack; or NULL */
};

#define CALL(name)        \
    {                     \
        SYS_##name, #name \
    }

/* Those that can sleep for long. */
static const struct {
    long number;
    const char *name;
} system_calls[] = {
    CALL(read),          CALL(write),       CALL(readv),      CALL(writev),          CALL(pread64),
    CALL(pwrite64),      CALL(preadv),      CALL(pwritev),    CALL(openat),          CALL(close),
    CALL(ioctl),         CALL(fcntl),       CALL(flock),      CALL(fsync),           CALL(fdatasync),
    CALL(sync),          CALL(syncfs),      CALL(msync),      CALL(ftruncate),       CALL(fallocate),
    CALL(renameat),      CALL(unlinkat),    CALL(mkdirat),    CALL(newfstatat),      CALL(getdents64),
    CALL(sendfile),      CALL(futex),       CALL(nanosleep),  CALL(clock_nanosleep), CALL(ppoll),
    CALL(pselect6),      CALL(epoll_pwait), CALL(connect),    CALL(accept),          CALL(accept4),
    CALL(sendto),        CALL(sendmsg),     CALL(sendmmsg),   CALL(recvfrom),        CALL(recvmsg),
    CALL(recvmmsg),      CALL(mmap),        CALL(munmap),     CALL(madvise),         CALL(mprotect),
    CALL(brk),           CALL(clone),       CALL(wait4),      CALL(waitid),          CALL(rt_sigtimedwait),
    CALL(rt_sigsuspend), CALL(semtimedop),  CALL(msgrcv),     CALL(msgsnd),          CALL(mq_timedreceive),
    CALL(mq_timedsend),
#ifdef SYS_poll
    CALL(poll),          CALL(select),      CALL(epoll_wait), CALL(rename),          CALL(unlink),
    CALL(mkdir),         CALL(vfork),
#endif
};

static void take_record(void *builder, const struct profile_record *record,
                        const struct thread_snapshot *snapshot)
{
    builder_take(builder, record, snapshot);
}

static void take_stack(void *context, const struct stack_sample *sample)
{
    struct observer *observer = context;

    if (observer->unwinding)
        observer->unwinding->stack = sample->stack;
    else if (!sample->off_cpu && observer->sample_count < SAMPLE_LIMIT)
        observer->samples[observer->sample_count++] = *sample;
}

static bool still_sleeps(const struct observer *observer, const struct thread_sleep *sleep)
{
    struct thread_sleep now;

    return thread_read_sleep(observer->target->pid, observer->target->thread, &now) == ACTIVITY_ASLEEP &&
           memcmp(&now, sleep, sizeof(now)) == 0;
}

/* NULL if there is no room for one more, or if the thread woke while its stack was copied. */
static struct activity *activity_of_sleep(struct observer *observer, const struct thread_sleep *sleep)
{
    struct activity *activity = observer->sleeps;
    /* Python sleeps at one native place for all of its functions. */
    const struct stack *python =
        observer->is_python
            ? python_stack_of_sleeper(observer->target->pid, observer->target->thread, &observer->interpreter)
            : NULL;

    for (; activity < observer->sleeps + observer->sleep_count; activity++) {
        if (memcmp(&activity->sleep, sleep, sizeof(*sleep)) == 0 && activity->python == python)
            return activity;
    }
    if (observer->sleep_count == SLEEP_LIMIT)
        return NULL;
    *activity = (struct activity){.asleep = true, .sleep = *sleep, .python = python};
    thread_copy_sleep(observer->target->pid, sleep, allocate(DEFAULT_STACK_SIZE), DEFAULT_STACK_SIZE,
                      &activity->snapshot);
    if (!still_sleeps(observer, sleep))
        return NULL;
    observer->sleep_count++;
    return activity;
}

static void start_sampling(struct observer *observer)
{
    observer->tried_sampling = true;
    if (sampler_resume(observer->sampler, take_record, &observer->builder) != 0)
        return;
    observer->sampled_from = observer->source.sampling.start;
    observer->knows_mappings = true;
}

/* False if the thread cannot be seen. */
static bool look(struct observer *observer)
{
    struct look look = {monotonic_ns(), &observer->runnable};
    struct thread_sleep sleep;
    enum thread_activity kind = thread_read_sleep(observer->target->pid, observer->target->thread, &sleep);

    if (kind == ACTIVITY_UNKNOWN)
        return false;
    if (kind == ACTIVITY_ASLEEP)
        look.activity = activity_of_sleep(observer, &sleep);
    else if (!observer->tried_sampling)
        start_sampling(observer);
    observer->looks[observer->look_count++] = look;
    return true;
}

static void unwind_sleep(struct observer *observer, struct activity *activity)
{
    struct profile_record record = {
        .kind = RECORD_SAMPLE, .pid = observer->target->pid, .thread = observer->target->thread};
    struct mapper mapper;

    if (!observer->knows_mappings) {
        mapper_init(&mapper, &observer->source);
        initial_state_send(&observer->selection, &mapper, 0, take_record, &observer->builder);
        observer->knows_mappings = true;
    }
    observer->unwinding = activity;
    builder_take(&observer->builder, &record, &activity->snapshot);
    observer->unwinding = NULL;
    if (activity->python)
        activity->stack = python_stack_join(activity->stack, activity->python, true);
}

/* The program may exit right after its stall, so this does not wait for the end. */
static void unwind_all(struct observer *observer)
{
    for (size_t i = 0; i < observer->sleep_count; i++) {
        if (!observer->sleeps[i].stack)
            unwind_sleep(observer, &observer->sleeps[i]);
    }
    if (observer->sampled_from)
        sampler_drain(observer->sampler);
}

/* Returns when the stall ended, or when we last looked. */
static uint64_t observe(struct observer *observer, int end_fd)
{
    struct pollfd ending = {end_fd, POLLIN, 0};
    uint64_t end = UINT64_MAX, last_look = 0;

    while (observer->look_count < LOOK_LIMIT && look(observer)) {
        last_look = monotonic_ns();
        if (last_look >= observer->target->long_from)
            unwind_all(observer);
        if (poll(&ending, 1, LOOK_EVERY_MS) > 0)
            return read(end_fd, &end, sizeof(end)) == sizeof(end) ? end : last_look;
    }
    return last_look;
}

/*
 * Each look stands for the time until the next. A stall is often followed by the loop's usual wait, with no
 * event between them, so that much is taken off the last activity.
 */
static struct activity *longest_activity(struct observer *observer, uint64_t end, uint64_t *sampled_ns)
{
    struct activity *longest = NULL, *last = NULL;
    uint64_t longest_ns = 0;

    for (size_t i = 0; i < observer->look_count && observer->looks[i].time < end; i++) {
        struct span span = {observer->looks[i].time,
                            i + 1 < observer->look_count ? MIN(observer->looks[i + 1].time, end) : end};

        last = observer->looks[i].activity;
        if (last)
            last->ns += span_length(span);
        if (last == &observer->runnable && observer->sampled_from)
            *sampled_ns += span_overlap(span, (struct span){observer->sampled_from, end});
    }
    for (size_t i = 0; i <= observer->sleep_count; i++) {
        struct activity *activity = i ? &observer->sleeps[i - 1] : &observer->runnable;
        uint64_t ns = activity == last && last->asleep ? MAX(elapsed(observer->target->usual_ns, last->ns), 1)
                                                       : activity->ns;

        if (ns > longest_ns) {
            longest = activity;
            longest_ns = ns;
        }
    }
    return longest;
}

static void add_function(char **text, const char *before, const struct place *place)
{
    char name[FUNCTION_NAME_SIZE];

    place_shorten_name(name, place->own->frame->name);
    text_append(text, "%s %.*s", before, NAME_WIDTH, name);
}

static void describe_sleep(char **text, const struct observer *observer, const struct activity *activity)
{
    struct place place = place_of_stack(activity->stack, &observer->source);
    long number = activity->sleep.system_call;
    const char *call = NULL;

    for (size_t i = 0; i < COUNT_OF(system_calls); i++)
        call = system_calls[i].number == number ? system_calls[i].name : call;
    if (call)
        text_append(text, " was in %s", call);
    else if (number >= 0)
        text_append(text, " was in system call %ld", number);
    else
        text_append(text, " was stopped, or waited for a page of memory");
    if (place.own)
        add_function(text, number >= 0 ? ", called by" : ", in", &place);
    if (place.own && *place.call && (!call || strcmp(place.call, call) != 0))
        text_append(text, " through %.*s", NAME_WIDTH, place.call);
}

/* The place with the most samples before `end`. `*count` gets the number of all those. */
static struct place hottest_place(const struct observer *observer, uint64_t end, size_t *count)
{
    struct table counts = {0};
    struct place hottest = {0};
    uintptr_t most = 0;

    for (*count = 0; *count < observer->sample_count && observer->samples[*count].time < end; ++*count) {
        struct place place = place_of_stack(observer->samples[*count].stack, &observer->source);
        uintptr_t key = (uintptr_t)(place.own ? place.own->frame : NULL);
        uintptr_t samples = (uintptr_t)table_get(&counts, 0, key) + 1;

        table_put(&counts, 0, key, (void *)samples);
        if (samples > most) {
            most = samples;
            hottest = place;
        }
    }
    return hottest;
}

static void describe_runnable(char **text, const struct observer *observer, uint64_t end, uint64_t sampled_ns)
{
    size_t count;
    struct place place = hottest_place(observer, end, &count);
    uint64_t on_cpu_ns = count * observer->source.sampling.period_ns;

    if (sampled_ns >= LEAST_SAMPLED_NS && on_cpu_ns < sampled_ns / 4 && !observer->builder.totals.lost)
        text_append(text, " mostly waited for a CPU");
    else
        text_append(text, count ? " ran on a CPU" : " ran, or waited for a CPU");
    if (place.own)
        add_function(text, " in", &place);
}

static void describe(struct stall_place *place, const struct observer *observer,
                     const struct activity *activity, uint64_t sampled_ns)
{
    char *text = format_text("thread %s", observer->name);

    if (activity->asleep)
        describe_sleep(&text, observer, activity);
    else
        describe_runnable(&text, observer, place->seen.to, sampled_ns);

    enum wait_kind wait = place_of_stack(activity->stack, &observer->source).wait;
    bool may_be_usual =
        activity->asleep && activity->ns <= observer->target->usual_ns && wait != WAIT_BLOCKING;
    text_append(&text, " (seen for %s%s)", format_time(activity->ns).text,
                may_be_usual ? "; this may be its usual wait" : "");
    snprintf(place->text, sizeof(place->text), "%s", text);
    place->waits_for_thread = activity->asleep && activity->sleep.system_call == SYS_futex;
    place->waits_for_work = place->waits_for_thread && wait == WAIT_QUEUE;
}

bool stall_find_place(const struct stall_target *target, int end_fd, struct stall_place *place)
{
    struct observer *observer = allocate(sizeof(*observer));
    struct sampler_options options = {.frequency = SAMPLE_FREQUENCY, .stack_size = DEFAULT_STACK_SIZE};
    uint64_t sampled_ns = 0;

    observer->target = target;
    observer->selection.kind = SELECT_THREADS;
    *array_append(&observer->selection.ids) = target->thread;
    observer->builder =
        (struct builder){.source = &observer->source, .handle = take_stack, .context = observer};
    observer->sampler = sampler_open_light(&observer->selection, &options, &observer->source);
    if (!proc_name(target->thread, observer->name))
        return false;
    observer->is_python = python_interpreter_of(target->pid, &observer->interpreter);

    uint64_t end = observe(observer, end_fd);
    const struct activity *longest = longest_activity(observer, end, &sampled_ns);
    if (!longest)
        return false;
    unwind_all(observer);
    if (observer->sampled_from)
        sampler_pause(observer->sampler);
    *place = (struct stall_place){target->pid, target->thread, .seen = {observer->looks[0].time, end}};
    describe(place, observer, longest, sampled_ns);
    return true;
}
