#include "analysis/profile/builder.h"

#include <stdio.h>
#include <stdlib.h>

#include "lib/stacks/unwind.h"

/* A thread still runs for a moment after its exit is reported. */
#define EXIT_GRACE_NS NS_PER_S
/* What the kernel calls a thread that has been reaped but still runs. */
#define REAPED UINT32_MAX

struct sampled_process {
    struct address_space space;
    const struct stack_frame *name;
    size_t thread_count;
};

struct sampled_thread {
    struct sampled_process *process;
    const struct stack_frame *name;
    uint32_t pid, id;
    uint64_t exited;

    const struct stack *switch_stack; /* where it last left the CPU */
    uint64_t off_since;               /* 0 while it runs */
    bool preempted;
    struct python_candidates python;
};

static void release_thread(struct builder *builder, struct sampled_thread *thread)
{
    if (!thread)
        return;
    if (--thread->process->thread_count == 0) {
        if (table_get(&builder->processes, 0, thread->pid) == thread->process)
            table_remove(&builder->processes, 0, thread->pid);
        address_space_clear(&thread->process->space);
        free(thread->process);
    }
    python_candidates_clear(&thread->python);
    free(thread);
}

static bool release_if_gone(void *context, uint64_t pid, uint64_t id, void *value)
{
    struct builder *builder = context;
    struct sampled_thread *thread = value;

    (void)pid, (void)id;
    if (builder->swept != UINT64_MAX &&
        (!thread->exited || elapsed(thread->exited, builder->swept) < EXIT_GRACE_NS))
        return false;
    release_thread(builder, thread);
    return true;
}

void builder_clear(struct builder *builder)
{
    builder->swept = UINT64_MAX;
    table_sweep(&builder->threads, release_if_gone, builder);
}

/* An older process of that pid lives on until its threads are released. */
static struct sampled_process *new_process(struct builder *builder, uint32_t pid)
{
    struct sampled_process *process = allocate(sizeof(*process));

    process->name = stack_frame_of(STACK_FRAME_THREAD, pid ? "[unnamed]" : "[another pid namespace]", "");
    table_put(&builder->processes, 0, pid, process);
    return process;
}

static struct sampled_thread *new_thread(struct builder *builder, struct sampled_process *process,
                                         const struct profile_record *record)
{
    struct sampled_thread *thread = allocate(sizeof(*thread));

    *thread = (struct sampled_thread){
        .process = process, .name = process->name, .pid = record->pid, .id = record->thread};
    process->thread_count++;
    release_thread(builder, table_put(&builder->threads, record->pid, record->thread, thread));
    return thread;
}

static struct sampled_process *process_of(struct builder *builder, uint32_t pid)
{
    struct sampled_process *process = table_get(&builder->processes, 0, pid);

    return process ? process : new_process(builder, pid);
}

static struct sampled_thread *fork_thread(struct builder *builder, const struct profile_record *record)
{
    const struct sampled_thread *parent =
        table_get(&builder->threads, record->parent.pid, record->parent.thread);
    bool is_process = record->pid != record->parent.pid;
    struct sampled_process *process =
        is_process ? new_process(builder, record->pid) : process_of(builder, record->pid);
    const struct stack_frame *name = parent ? parent->name : process->name;

    if (is_process && parent) {
        address_space_copy(&process->space, &parent->process->space);
        process->name = name;
    }

    struct sampled_thread *thread = new_thread(builder, process, record);
    thread->name = name;
    return thread;
}

static void rename_thread(struct sampled_thread *thread, const struct profile_record *record)
{
    char name[COMM_SIZE];

    snprintf(name, sizeof(name), "%.*s", COMM_SIZE - 1, record->name);
    thread->name = stack_frame_of(STACK_FRAME_THREAD, name[0] ? name : "[unnamed]", "");
    if (thread->id == thread->pid)
        thread->process->name = thread->name;
    if (record->kind == RECORD_EXEC) {
        address_space_clear(&thread->process->space);
        /* A thread that calls exec takes over the id of the main one, which has just exited. */
        thread->exited = 0;
    }
}

static void map_code(struct sampled_process *process, const struct profile_record *record,
                     const struct profile_source *source)
{
    struct binary *binary =
        record->map.binary < source->binaries.count ? source->binaries.items[record->map.binary] : NULL;

    address_space_map(&process->space,
                      &(struct code_region){record->map.start, record->map.end, record->map.offset, binary});
}

/* Applies the records about names, mappings, forks and exits. Returns the thread of any record. */
static struct sampled_thread *follow_thread(struct builder *builder, const struct profile_record *record)
{
    if (elapsed(builder->swept, record->time) > EXIT_GRACE_NS) {
        builder->swept = record->time;
        table_sweep(&builder->threads, release_if_gone, builder);
    }
    if (record->kind == RECORD_FORK)
        return fork_thread(builder, record);

    struct sampled_thread *thread = table_get(&builder->threads, record->pid, record->thread);
    if (!thread)
        thread = new_thread(builder, process_of(builder, record->pid), record);
    if (record->kind == RECORD_NAME || record->kind == RECORD_EXEC)
        rename_thread(thread, record);
    else if (record->kind == RECORD_MAP)
        map_code(thread->process, record, builder->source);
    else if (record->kind == RECORD_EXIT)
        thread->exited = record->time;
    return thread;
}

/* The process's name, then the thread's if it differs. */
static const struct stack *thread_root(const struct sampled_thread *thread)
{
    const struct stack *root = stack_push(NULL, thread->process->name);

    return thread->name == thread->process->name ? root : stack_push(root, thread->name);
}

static void send(struct builder *builder, const struct sampled_thread *thread, const struct stack *stack,
                 uint64_t time, uint64_t weight_ns, bool off_cpu)
{
    builder->handle(builder->context, &(struct stack_sample){thread->pid, thread->id, time, weight_ns, stack,
                                                             off_cpu, off_cpu && thread->preempted});
}

static const struct stack *add_python(struct builder *builder, struct sampled_thread *thread,
                                      const struct stack *stack, const struct thread_snapshot *snapshot)
{
    struct native_stack native = {stack, builder->source, &thread->process->space, snapshot};

    return python_frames_add(&native, &thread->python, &builder->totals.python);
}

static size_t take_sample(struct builder *builder, struct sampled_thread *thread,
                          const struct thread_snapshot *snapshot)
{
    const struct sampling *sampling = &builder->source->sampling;
    struct unwound user = {.stack = thread_root(thread), .whole = true};

    /* An exiting thread has registers still, but no memory. */
    if (snapshot->registers.known && snapshot->copy.size)
        user = unwind(abi_of(sampling->machine), &thread->process->space, &snapshot->registers,
                      &snapshot->copy, user.stack);
    builder->totals.samples++;
    builder->totals.truncated += !user.whole;

    const struct stack *stack = kernel_symbols_push(&builder->source->kernel, user.stack,
                                                    snapshot->kernel_chain, snapshot->kernel_depth);
    if (sampling->period_ns && !snapshot->at_switch)
        send(builder, thread, add_python(builder, thread, stack, snapshot), builder->now, sampling->period_ns,
             false);
    else
        thread->switch_stack = stack;
    return user.used_size;
}

static void resume(struct builder *builder, struct sampled_thread *thread)
{
    const struct stack *stack = thread->switch_stack;

    stack = stack ? add_python(builder, thread, stack, NULL) : NULL;
    thread->python.count = 0;
    if (!thread->off_since)
        return;
    /* A switch's small record may fit into a ring that had no room for its sample. */
    if (!stack)
        stack = stack_push_note(thread_root(thread), "[lost]");
    if (thread->preempted)
        stack = stack_push_note(stack, "[waiting for a CPU]");
    send(builder, thread, stack, thread->off_since, elapsed(thread->off_since, builder->now), true);
    thread->switch_stack = NULL;
    thread->off_since = 0;
}

static bool resume_at_end(void *builder, uint64_t pid, uint64_t id, void *thread)
{
    (void)pid, (void)id;
    resume(builder, thread);
    return false;
}

static size_t take_for_thread(struct builder *builder, const struct profile_record *record,
                              const struct thread_snapshot *snapshot)
{
    struct sampled_thread *thread = follow_thread(builder, record);

    if (record->kind == RECORD_SAMPLE)
        return take_sample(builder, thread, snapshot);
    if (record->kind == RECORD_PYTHON)
        python_candidates_add(&thread->python, &record->python);
    if (record->kind == RECORD_RESUME)
        resume(builder, thread);
    if (record->kind == RECORD_SLEEP || record->kind == RECORD_PREEMPT) {
        thread->off_since = thread->exited ? 0 : record->time;
        thread->preempted = record->kind == RECORD_PREEMPT;
    }
    return 0;
}

size_t builder_take(struct builder *builder, const struct profile_record *record,
                    const struct thread_snapshot *snapshot)
{
    /* Off the CPU, thread 0 is the idle loop, whose time away is the others' work. */
    bool is_ignored = record->thread == REAPED || (!record->thread && !builder->source->sampling.period_ns);

    builder->now = record->time;
    if (record->kind == RECORD_LOSS) {
        builder->totals.lost += record->lost;
    } else if (record->kind == RECORD_END) {
        builder->totals.duration_ns = elapsed(builder->source->sampling.start, record->time);
        table_sweep(&builder->threads, resume_at_end, builder);
    } else if (!is_ignored) {
        return take_for_thread(builder, record, snapshot);
    }
    return 0;
}
