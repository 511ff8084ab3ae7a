#include "analysis/profile/builder.h"

#include <stdlib.h>

#include "analysis/profile/threads.h"
#include "lib/stacks/unwind.h"

/* What the kernel calls a thread that has been reaped but still runs. */
#define REAPED UINT32_MAX

struct builder {
    struct profile_source *source;
    stack_sample_handler *handle;
    void *context;
    struct sampled_threads threads;
    struct builder_totals totals;
    uint64_t now;
};

struct builder *builder_new(struct profile_source *source, stack_sample_handler *handle, void *context)
{
    struct builder *builder = allocate(sizeof(*builder));

    *builder = (struct builder){.source = source, .handle = handle, .context = context};
    return builder;
}

void builder_free(struct builder *builder)
{
    if (!builder)
        return;
    threads_clear(&builder->threads);
    free(builder);
}

const struct builder_totals *builder_totals(const struct builder *builder)
{
    return &builder->totals;
}

static void send(struct builder *builder, const struct sampled_thread *thread, const struct stack *stack,
                 uint64_t time, uint64_t weight_ns)
{
    builder->handle(builder->context,
                    &(struct stack_sample){thread->pid, thread->id, time, weight_ns, stack});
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
    if (sampling->period_ns)
        send(builder, thread, stack, builder->now, sampling->period_ns);
    else
        thread->switch_stack = stack;
    return user.used_size;
}

static void resume(struct builder *builder, struct sampled_thread *thread)
{
    const struct stack *stack = thread->switch_stack;

    if (!thread->off_since)
        return;
    /* A switch's small record may fit into a ring that had no room for its sample. */
    if (!stack)
        stack = stack_push_note(thread_root(thread), "[lost]");
    if (thread->preempted)
        stack = stack_push_note(stack, "[waiting for a CPU]");
    send(builder, thread, stack, thread->off_since, elapsed(thread->off_since, builder->now));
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
    struct sampled_thread *thread = threads_follow(&builder->threads, record, builder->source);

    if (record->kind == RECORD_SAMPLE)
        return take_sample(builder, thread, snapshot);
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
    bool is_nobody = record->thread == REAPED || (!record->thread && !builder->source->sampling.period_ns);

    builder->now = record->time;
    if (record->kind == RECORD_LOSS) {
        builder->totals.lost += record->lost;
    } else if (record->kind == RECORD_END) {
        builder->totals.duration_ns = elapsed(builder->source->sampling.start, record->time);
        table_sweep(&builder->threads.threads, resume_at_end, builder);
    } else if (!is_nobody) {
        return take_for_thread(builder, record, snapshot);
    }
    return 0;
}
