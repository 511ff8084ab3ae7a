#include "analysis/profile/initial_state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/profile/native.h"

struct reporter {
    struct mapper *mapper;
    record_handler *handle;
    void *context;
    pid_t pid;
};

static struct profile_record new_record(const struct reporter *reporter, enum record_kind kind, pid_t thread)
{
    return (struct profile_record){.kind = kind,
                                   .time = reporter->mapper->source->sampling.start,
                                   .pid = reporter->pid,
                                   .thread = thread};
}

static void report_mapping(void *context, const struct mapping *mapping)
{
    struct reporter *reporter = context;
    struct profile_record record = new_record(reporter, RECORD_MAP, reporter->pid);

    mapper_describe(reporter->mapper, mapping, &record);
    reporter->handle(reporter->context, &record, NULL);
}

static void report_name(const struct reporter *reporter, pid_t thread)
{
    struct profile_record record = new_record(reporter, RECORD_NAME, thread);

    if (proc_name(thread, record.name))
        reporter->handle(reporter->context, &record, NULL);
}

/* The file says "running", or has the system call first, and the stack pointer and the pc last. */
enum thread_activity thread_read_sleep(pid_t pid, pid_t thread, struct thread_sleep *sleep)
{
    char text[256];

    if (read_small_file(text, sizeof(text), "/proc/%d/task/%d/syscall", pid, thread) <= 0)
        return ACTIVITY_UNKNOWN;

    char *pc = strrchr(text, ' '), *top = pc ? memrchr(text, ' ', pc - text) : NULL;
    if (!top)
        return ACTIVITY_RUNNABLE;
    *sleep = (struct thread_sleep){strtol(text, NULL, 10), strtoull(pc, NULL, 16), strtoull(top, NULL, 16)};
    return sleep->stack_pointer ? ACTIVITY_ASLEEP : ACTIVITY_UNKNOWN;
}

ssize_t thread_copy_sleep(pid_t pid, const struct thread_sleep *sleep, uint8_t *bytes, size_t size,
                          struct thread_snapshot *snapshot)
{
    ssize_t copied = proc_read_stack(pid, bytes, size, sleep->stack_pointer);

    *snapshot = (struct thread_snapshot){.registers.pc = sleep->pc,
                                         .copy = {sleep->stack_pointer, bytes, MAX(copied, 0)}};
    register_set(&snapshot->registers, abi_of(NATIVE_MACHINE)->stack_pointer, sleep->stack_pointer);
    return copied;
}

/* Without this, a thread that hangs throughout would not show at all. */
static void report_sleep(const struct reporter *reporter, pid_t thread, size_t stack_size)
{
    struct profile_record sample = new_record(reporter, RECORD_SAMPLE, thread),
                          sleep = new_record(reporter, RECORD_SLEEP, thread);
    struct thread_snapshot snapshot;
    struct thread_sleep where;

    if (thread_read_sleep(reporter->pid, thread, &where) != ACTIVITY_ASLEEP)
        return;

    uint8_t *bytes = allocate(stack_size);
    ssize_t size = thread_copy_sleep(reporter->pid, &where, bytes, stack_size, &snapshot);
    /* Without the right to read it, the process is left out. */
    if (size != -EACCES && size != -EPERM) {
        reporter->handle(reporter->context, &sample, &snapshot);
        reporter->handle(reporter->context, &sleep, NULL);
    }
    free(bytes);
}

static void report_process(struct reporter *reporter, const struct selection *selection, size_t stack_size)
{
    pid_array threads = {0};
    struct mapping vdso;

    proc_list_threads(reporter->pid, &threads);
    array_for_each(thread, &threads)
        report_name(reporter, *thread);
    proc_visit_code(reporter->pid, report_mapping, reporter);
    if (mapper_find_vdso(reporter->mapper, reporter->pid, &vdso))
        report_mapping(reporter, &vdso);
    array_for_each(thread, &threads) {
        if (stack_size && (selection->kind != SELECT_THREADS || selection_has(selection, *thread)))
            report_sleep(reporter, *thread, stack_size);
    }
    free(threads.items);
}

void initial_state_send(const struct selection *selection, struct mapper *mapper, size_t stack_size,
                        record_handler *handle, void *context)
{
    pid_array pids = {0};

    selection_list_processes(selection, &pids);
    array_for_each(pid, &pids) {
        /* A thread that is asleep already is on none of the chosen CPUs, and we ourselves are awake. */
        bool sleepers = selection->kind != SELECT_CPUS && *pid != getpid();

        report_process(&(struct reporter){mapper, handle, context, *pid}, selection,
                       sleepers ? stack_size : 0);
    }
    free(pids.items);
}
