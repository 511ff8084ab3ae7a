#include "world.h"
#include "sources/bpu/events.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define THREAD_LIMIT 12
#define JOB_LIMIT 32
#define STEP_LIMIT 5
#define NEVER UINT64_MAX
#define FIRST_CALLER_TID 200
#define RUNTIME_TID 300
#define FRAME 0x7000
#define TASK_OFFSET 152
#define TIME_SLICE_NS (3 * NS_PER_MS)
#define TIMEOUT (-6000008)

const char *const world_model_names[] = {"first", "second"};

/* The runtime's side of a task. Its index gives its handle, operators and interrupt id, all soon reused. */
struct job {
    bool in_use, released, is_done, in_step;
    uint64_t due, written_at, ends_at;
    size_t task;
    int next_step, caller, core;
};

struct caller {
    enum {
        SUBMITS,
        RETURNS_HANDLE,
        WAITS,
        WAKES,
        RELEASES,
        RETURNS_RELEASED
    } next;
    uint64_t due;
    struct job *job;
    size_t task;
};

static struct run {
    struct world *world;
    uint64_t now, writer_free_at, core_free_at[CORE_LIMIT];
    struct caller callers[THREAD_LIMIT];
    struct job jobs[JOB_LIMIT];
    struct {
        int count;
        bool on_bpu[STEP_LIMIT];
        int operators[STEP_LIMIT];
    } models[WORLD_MODELS];
} run;

static uint64_t random_state;

void world_seed(uint64_t seed)
{
    random_state = seed * 0x9e3779b97f4a7c15 + 1;
}

uint64_t world_random(uint64_t limit)
{
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return (random_state >> 33) % limit;
}

uint64_t world_model_handle(int model)
{
    return 0x9000 + 0x100 * model;
}

/* Mostly prompt, and now and then kept from a CPU. */
static uint64_t after_delay(void)
{
    return run.now + 1000 + world_random(world_random(30) ? 40 * NS_PER_US : 2 * NS_PER_MS);
}

enum role {
    CALLER,
    WRITER,
    READER,
    OPERATOR
};

/* The threads of a role have no CPU in every third time slice or so, and then catch up in order. */
static uint64_t when_on_cpu(enum role role, uint64_t time)
{
    uint64_t slice = time / TIME_SLICE_NS, hash = (slice * 4 + role) * 0x9e3779b97f4a7c15;

    if (!run.world->busy_model || ((hash ^ hash >> 31) * 0xbf58476d1ce4e5b9 >> 40) % 3 > 0)
        return time;
    return when_on_cpu(role, (slice + 1) * TIME_SLICE_NS + time % TIME_SLICE_NS / 16);
}

static uint64_t next_step_due(const struct job *job, int model)
{
    bool on_bpu = job->next_step < run.models[model].count && run.models[model].on_bpu[job->next_step];

    if (!run.world->busy_model)
        return after_delay();
    return when_on_cpu(on_bpu ? WRITER : OPERATOR, run.now + 20 * NS_PER_US);
}

#define EMIT(thread, event_type, ...) \
    emit(thread, &(struct event){.type = (event_type), .value = {__VA_ARGS__}})

static struct event *emit(uint32_t thread, const struct event *head)
{
    union event_buffer *buffer = array_append(&run.world->events);

    memset(buffer, 0, sizeof(*buffer));
    buffer->event = *head;
    buffer->event.time = ++run.now;
    buffer->event.pid = WORLD_PID;
    buffer->event.tid = thread;
    buffer->event.entry_sp = FRAME;
    return &buffer->event;
}

static void put_word(struct event *event, size_t offset, uint64_t word)
{
    memcpy(event->data + offset, &word, sizeof(word));
    event->data_size = MAX(event->data_size, offset + sizeof(word));
}

static uint64_t index_of(const struct job *job)
{
    return job - run.jobs;
}

static uint64_t handle_of(const struct job *job)
{
    return 0x100000 + 0x1000 * index_of(job);
}

static uint64_t operator_of(const struct job *job)
{
    return handle_of(job) + 0x800 + job->next_step;
}

static uint64_t input_of(int caller)
{
    return 0x500000 + (run.world->shares_inputs ? 0 : 0x1000 * caller);
}

static struct true_task *truth_of(size_t task)
{
    return &run.world->tasks.items[task];
}

static void note_step(const struct job *job)
{
    *array_append(&run.world->steps) = (struct true_step){run.now, job->task};
}

static void emit_record(uint32_t thread, unsigned type, const struct job *job, uint64_t process_time)
{
    struct driver_record record = {
        .id = index_of(job) + 1, .run_core_mask = 1U << job->core, .process_time = process_time};
    struct event *event = EMIT(thread, type, sizeof(record));

    memcpy(event->data, &record, event->data_size = sizeof(record));
}

static void start_ucp_operator(uint32_t thread, const struct job *job)
{
    struct event *event = EMIT(thread, EVENT_UCP_OP_START, operator_of(job), TASK_OFFSET);

    put_word(event, 64, handle_of(&run.jobs[world_random(JOB_LIMIT)])); /* left by the memory's last user */
    put_word(event, TASK_OFFSET - 8, job->core);
    put_word(event, TASK_OFFSET, handle_of(job));
}

static void hand_over(struct job *job, int model)
{
    job->core = (int)world_random(run.world->cores);
    if (run.world->is_ucp) {
        start_ucp_operator(RUNTIME_TID, job);
        EMIT(RUNTIME_TID, EVENT_UCP_HAND_OVER, 0x4000 + job->core);
        note_step(job);
        EMIT(RUNTIME_TID, EVENT_UCP_OP_START | EVENT_RETURN, 0);
    } else {
        put_word(EMIT(RUNTIME_TID, EVENT_RI_START, index_of(job), index_of(job) + 1,
                      model * STEP_LIMIT + job->next_step),
                 16, job->next_step == 0 ? input_of(job->caller) : 0x77000);
        emit_record(RUNTIME_TID, EVENT_DRIVER_WRITE, job, 500);
        note_step(job);
    }
    /* The writer can lose its CPU between our probe and its write. Later writes wait for it. */
    run.writer_free_at = MAX(run.now, run.writer_free_at);
    if (run.world->busy_model && !world_random(100))
        run.writer_free_at += TIME_SLICE_NS;
    job->written_at = run.writer_free_at;
    job->ends_at =
        MAX(job->written_at, run.core_free_at[job->core]) + 500 * NS_PER_US + world_random(NS_PER_MS);
    run.core_free_at[job->core] = job->ends_at;
    job->due = when_on_cpu(READER, job->ends_at + 5 * NS_PER_US);
}

static void begin_step(struct job *job, int model)
{
    uint32_t thread = RUNTIME_TID + 10 + index_of(job);

    if (run.models[model].on_bpu[job->next_step]) {
        hand_over(job, model);
        return;
    }
    if (run.world->is_ucp)
        start_ucp_operator(thread, job);
    else
        EMIT(thread, EVENT_OPERATOR, 0x6000 + run.models[model].operators[job->next_step]);
    note_step(job);
    bool varies = !run.world->busy_model || isupper(run.world->busy_model[job->next_step]);
    job->due = run.now + (varies ? world_random(200 * NS_PER_US) : 100 * NS_PER_US);
}

static void end_step(struct job *job, int model)
{
    bool on_bpu = run.models[model].on_bpu[job->next_step];
    uint32_t thread = on_bpu ? RUNTIME_TID + 1U + job->core : RUNTIME_TID + 10 + (uint32_t)index_of(job);

    if (!on_bpu)
        EMIT(thread, (run.world->is_ucp ? EVENT_UCP_OP_START : EVENT_OPERATOR) | EVENT_RETURN, 0);
    if (run.world->is_ucp)
        EMIT(thread, EVENT_UCP_OP_DONE, operator_of(job));
    else if (on_bpu)
        emit_record(thread, EVENT_DRIVER_READ | EVENT_RETURN, job, job->ends_at - job->written_at);
    job->next_step++;
    job->due = next_step_due(job, model);
}

static void advance_job(struct job *job)
{
    int model = truth_of(job->task)->model;
    struct caller *caller = &run.callers[job->caller];

    if (job->in_step) {
        job->in_step = false;
        end_step(job, model);
    } else if (job->next_step < run.models[model].count && !(job->released && world_random(2))) {
        job->in_step = true;
        begin_step(job, model);
    } else {
        if (run.world->is_ucp)
            EMIT(RUNTIME_TID + 1, EVENT_UCP_TASK_DONE, handle_of(job));
        job->is_done = true;
        job->due = NEVER;
        job->in_use = !job->released;
        if (caller->job == job && caller->due == NEVER)
            caller->due = when_on_cpu(CALLER, after_delay());
    }
}

static void submit(struct caller *caller, uint32_t thread)
{
    int index = (int)(caller - run.callers), model = run.world->busy_model ? 0 : index % WORLD_MODELS;
    struct job *job = run.jobs;

    while (job->in_use)
        job++;
    if (run.world->is_ucp)
        EMIT(thread, EVENT_UCP_BUILD, 1, 0, world_model_handle(model));
    else
        EMIT(thread, EVENT_INFER, 0, world_model_handle(model), input_of(index));
    caller->task = run.world->tasks.count;
    *array_append(&run.world->tasks) = (struct true_task){run.now, run.now, .model = model};
    if (run.world->is_ucp) {
        EMIT(thread, EVENT_UCP_BUILD | EVENT_RETURN, 0, handle_of(job));
        truth_of(caller->task)->start = EMIT(thread, EVENT_UCP_SUBMIT, handle_of(job))->time;
    }
    *job = (struct job){.in_use = true, .task = caller->task, .caller = index};
    job->due = next_step_due(job, model);
    caller->job = job;
}

static void advance_caller(struct caller *caller)
{
    uint32_t thread = FIRST_CALLER_TID + (caller - run.callers);
    struct job *job = caller->job;

    caller->due = after_delay();
    switch (caller->next++) {
    case SUBMITS:
        submit(caller, thread);
        break;
    case RETURNS_HANDLE:
        EMIT(thread, (run.world->is_ucp ? EVENT_UCP_SUBMIT : EVENT_INFER) | EVENT_RETURN, 0, handle_of(job));
        caller->next = run.world->has_trouble && !world_random(20) ? RELEASES : WAITS;
        break;
    case WAITS:
        EMIT(thread, EVENT_WAIT, handle_of(job));
        caller->due = job->is_done || (run.world->has_trouble && !world_random(20)) ? caller->due : NEVER;
        break;
    case WAKES:
        EMIT(thread, EVENT_WAIT | EVENT_RETURN, job->is_done ? 0 : (uint32_t)TIMEOUT);
        truth_of(caller->task)->result = job->is_done ? run.now : 0;
        break;
    case RELEASES:
        EMIT(thread, EVENT_RELEASE, handle_of(job));
        job->released = true;
        job->in_use = !job->is_done;
        caller->due = run.world->is_ucp && !job->is_done ? NEVER : caller->due;
        break;
    case RETURNS_RELEASED:
        truth_of(caller->task)->end = EMIT(thread, EVENT_RELEASE | EVENT_RETURN, 0)->time;
        *caller = (struct caller){SUBMITS, caller->due + (job->is_done ? 0 : 3 * NS_PER_MS), NULL, 0};
        break;
    }
}

static bool has_free_job(void)
{
    return !run.jobs[JOB_LIMIT - 1].in_use;
}

static void advance(void)
{
    struct caller *caller = run.callers;
    struct job *job = NULL;

    for (int i = 1; i < run.world->threads; i++)
        caller = run.callers[i].due < caller->due ? &run.callers[i] : caller;
    for (struct job *other = run.jobs; other < run.jobs + JOB_LIMIT; other++)
        job = other->in_use && other->due < (job ? job->due : caller->due) ? other : job;
    run.now = MAX(run.now, job ? job->due : caller->due);
    if (job)
        advance_job(job);
    else if (caller->next == SUBMITS && !has_free_job())
        caller->due = run.now + NS_PER_MS;
    else
        advance_caller(caller);
}

void world_run(struct world *world, size_t tasks)
{
    run = (struct run){.world = world, .now = 10 * NS_PER_S};
    for (int model = 0; model < WORLD_MODELS; model++) {
        run.models[model].count = 1 + (int)world_random(STEP_LIMIT);
        for (int step = 0; step < STEP_LIMIT; step++) {
            run.models[model].on_bpu[step] = world_random(2);
            run.models[model].operators[step] = step % 2;
        }
        run.models[model].on_bpu[world_random(run.models[model].count)] = true;
    }
    for (int step = 0; world->busy_model && world->busy_model[step]; step++) {
        run.models[0].count = step + 1;
        run.models[0].on_bpu[step] = world->busy_model[step] == 'b';
        run.models[0].operators[step] = (unsigned char)world->busy_model[step];
    }
    for (int i = 0; i < world->threads; i++)
        run.callers[i].due = after_delay();
    while (world->tasks.count < tasks)
        advance();
}

void world_free(struct world *world)
{
    free(world->events.items);
    free(world->tasks.items);
    free(world->steps.items);
}
