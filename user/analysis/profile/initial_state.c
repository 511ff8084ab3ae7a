#include "analysis/profile/initial_state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

/* The file says "running", or ends with the stack pointer and the pc. Other registers stay unknown. */
static bool read_sleeping_registers(pid_t pid, pid_t thread, struct thread_snapshot *snapshot,
                                    unsigned stack_pointer)
{
    char text[256];

    read_small_file(text, sizeof(text), "/proc/%d/task/%d/syscall", pid, thread);
    char *pc = strrchr(text, ' '), *top = pc ? memrchr(text, ' ', pc - text) : NULL;
    if (!top)
        return false;
    snapshot->registers.pc = strtoull(pc, NULL, 16);
    snapshot->copy.address = strtoull(top, NULL, 16);
    register_set(&snapshot->registers, stack_pointer, snapshot->copy.address);
    return snapshot->copy.address != 0;
}

/* Without this, a thread that hangs throughout would not show at all. */
static void report_sleep(const struct reporter *reporter, pid_t thread, size_t stack_size)
{
    const struct abi *abi = abi_of(reporter->mapper->source->sampling.machine);
    struct profile_record sample = new_record(reporter, RECORD_SAMPLE, thread),
                          sleep = new_record(reporter, RECORD_SLEEP, thread);
    struct thread_snapshot snapshot = {0};

    if (!read_sleeping_registers(reporter->pid, thread, &snapshot, abi->stack_pointer))
        return;

    uint8_t *bytes = allocate(stack_size);
    ssize_t size = proc_read_stack(reporter->pid, bytes, stack_size, snapshot.copy.address);
    snapshot.copy.bytes = bytes;
    snapshot.copy.size = MAX(size, 0);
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
