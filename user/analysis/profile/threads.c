#include "analysis/profile/threads.h"

#include <stdio.h>
#include <stdlib.h>

/* A thread still runs for a moment after its exit is reported. */
#define AFTERLIFE_NS NS_PER_S

static void release_thread(struct sampled_threads *threads, struct sampled_thread *thread)
{
    if (!thread)
        return;
    if (--thread->process->thread_count == 0) {
        if (table_get(&threads->processes, 0, thread->pid) == thread->process)
            table_remove(&threads->processes, 0, thread->pid);
        address_space_clear(&thread->process->space);
        free(thread->process);
    }
    free(thread);
}

static bool release_if_gone(void *context, uint64_t pid, uint64_t id, void *value)
{
    struct sampled_threads *threads = context;
    struct sampled_thread *thread = value;

    (void)pid, (void)id;
    if (threads->swept != UINT64_MAX &&
        (!thread->exited || elapsed(thread->exited, threads->swept) < AFTERLIFE_NS))
        return false;
    release_thread(threads, thread);
    return true;
}

void threads_clear(struct sampled_threads *threads)
{
    threads->swept = UINT64_MAX;
    table_sweep(&threads->threads, release_if_gone, threads);
}

/* An older process of that pid lives on until its threads are released. */
static struct sampled_process *new_process(struct sampled_threads *threads, uint32_t pid)
{
    struct sampled_process *process = allocate(sizeof(*process));

    process->name = stack_frame_of(STACK_FRAME_THREAD, pid ? "[unnamed]" : "[another pid namespace]", "");
    table_put(&threads->processes, 0, pid, process);
    return process;
}

static struct sampled_thread *new_thread(struct sampled_threads *threads, struct sampled_process *process,
                                         const struct profile_record *record)
{
    struct sampled_thread *thread = allocate(sizeof(*thread));

    *thread = (struct sampled_thread){
        .process = process, .name = process->name, .pid = record->pid, .id = record->thread};
    process->thread_count++;
    release_thread(threads, table_put(&threads->threads, record->pid, record->thread, thread));
    return thread;
}

static struct sampled_process *process_of(struct sampled_threads *threads, uint32_t pid)
{
    struct sampled_process *process = table_get(&threads->processes, 0, pid);

    return process ? process : new_process(threads, pid);
}

static struct sampled_thread *fork_thread(struct sampled_threads *threads,
                                          const struct profile_record *record)
{
    const struct sampled_thread *parent =
        table_get(&threads->threads, record->parent.pid, record->parent.thread);
    bool is_process = record->pid != record->parent.pid;
    struct sampled_process *process =
        is_process ? new_process(threads, record->pid) : process_of(threads, record->pid);
    const struct stack_frame *name = parent ? parent->name : process->name;

    if (is_process && parent) {
        address_space_copy(&process->space, &parent->process->space);
        process->name = name;
    }

    struct sampled_thread *thread = new_thread(threads, process, record);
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

struct sampled_thread *threads_follow(struct sampled_threads *threads, const struct profile_record *record,
                                      const struct profile_source *source)
{
    if (elapsed(threads->swept, record->time) > AFTERLIFE_NS) {
        threads->swept = record->time;
        table_sweep(&threads->threads, release_if_gone, threads);
    }
    if (record->kind == RECORD_FORK)
        return fork_thread(threads, record);

    struct sampled_thread *thread = table_get(&threads->threads, record->pid, record->thread);
    if (!thread)
        thread = new_thread(threads, process_of(threads, record->pid), record);
    if (record->kind == RECORD_NAME || record->kind == RECORD_EXEC)
        rename_thread(thread, record);
    else if (record->kind == RECORD_MAP)
        map_code(thread->process, record, source);
    else if (record->kind == RECORD_EXIT)
        thread->exited = record->time;
    return thread;
}

const struct stack *thread_root(const struct sampled_thread *thread)
{
    const struct stack *root = stack_push(NULL, thread->process->name);

    return thread->name == thread->process->name ? root : stack_push(root, thread->name);
}
