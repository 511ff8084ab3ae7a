#include "analysis/profile/translate.h"

#include <string.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "analysis/profile/native.h"

/* It starts a sample, and ends any other record. */
struct identity {
    uint32_t pid, thread;
    uint64_t time;
    uint32_t cpu, reserved;
};

struct map_body {
    uint32_t pid, thread;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct name_body {
    uint32_t pid, thread;
    char name[];
};

struct life_body {
    uint32_t pid, parent_pid, thread, parent_thread;
};

void translate_shape_event(struct perf_event_attr *attr, size_t stack_size)
{
    attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN |
                        PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = NATIVE_REGISTER_MASK;
    attr->sample_stack_user = stack_size;
    attr->exclude_callchain_user = true;
    attr->sample_id_all = true;
    attr->use_clockid = true;
    attr->clockid = CLOCK_MONOTONIC;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = true;
}

static const struct identity *identity_of(const struct perf_event_header *header)
{
    if (header->type == PERF_RECORD_SAMPLE)
        return (const void *)(header + 1);
    return (const void *)((const char *)header + header->size - sizeof(struct identity));
}

uint64_t translate_time(const struct perf_event_header *header)
{
    return identity_of(header)->time;
}

uint32_t translate_cpu(const struct perf_event_header *header)
{
    return identity_of(header)->cpu;
}

static const uint64_t *read_registers(const uint64_t *word, struct registers *registers)
{
    static const uint8_t numbers[] = {NATIVE_REGISTERS};
    uint64_t abi = *word++;

    registers->known = 0;
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return word;
    for (size_t i = 0; abi == PERF_SAMPLE_REGS_ABI_64 && i < COUNT_OF(numbers); i++) {
        if (numbers[i] == NATIVE_PC)
            registers->pc = word[i];
        else
            register_set(registers, numbers[i], word[i]);
    }
    return word + COUNT_OF(numbers);
}

static void read_snapshot(const uint64_t *word, struct thread_snapshot *snapshot)
{
    const uint64_t *chain = word + 1, *chain_end = chain + *word;

    while (chain < chain_end && *chain >= PERF_CONTEXT_MAX)
        chain++;
    *snapshot = (struct thread_snapshot){.kernel_chain = chain, .kernel_depth = chain_end - chain};
    word = read_registers(chain_end, &snapshot->registers);

    uint64_t room = *word++;
    if (room && snapshot->registers.known)
        snapshot->copy =
            (struct stack_copy){snapshot->registers.values[abi_of(NATIVE_MACHINE)->stack_pointer],
                                (const uint8_t *)word, word[room / sizeof(*word)]};
}

static void read_map(const struct map_body *body, struct mapper *mapper, struct profile_record *record)
{
    struct mapping mapping = {body->start,  body->start + body->size,
                              body->offset, makedev(body->major, body->minor),
                              body->inode,  body->path};

    mapper_describe(mapper, &mapping, record);
}

static void read_name(const struct name_body *body, bool exec, struct profile_record *record)
{
    record->kind = exec ? RECORD_EXEC : RECORD_NAME;
    record->pid = body->pid;
    record->thread = body->thread;
    memcpy(record->name, body->name, strnlen(body->name, COMM_SIZE - 1));
}

static void read_life(const struct life_body *body, bool fork, struct profile_record *record)
{
    record->kind = fork ? RECORD_FORK : RECORD_EXIT;
    record->pid = body->pid;
    record->thread = body->thread;
    record->parent.pid = body->parent_pid;
    record->parent.thread = body->parent_thread;
}

static enum record_kind switch_kind(uint16_t misc)
{
    if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
        return RECORD_RESUME;
    return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? RECORD_PREEMPT : RECORD_SLEEP;
}

bool translate(const struct perf_event_header *header, struct mapper *mapper, struct profile_record *record,
               struct thread_snapshot *snapshot)
{
    const struct identity *identity = identity_of(header);
    const void *body = header + 1;

    *record = (struct profile_record){
        .kind = RECORD_SAMPLE, .time = identity->time, .pid = identity->pid, .thread = identity->thread};
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        read_snapshot((const void *)(identity + 1), snapshot);
        return true;
    case PERF_RECORD_MMAP2:
        read_map(body, mapper, record);
        return true;
    case PERF_RECORD_COMM:
        read_name(body, header->misc & PERF_RECORD_MISC_COMM_EXEC, record);
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        read_life(body, header->type == PERF_RECORD_FORK, record);
        return true;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        record->kind = switch_kind(header->misc);
        return true;
    case PERF_RECORD_LOST:
        record->kind = RECORD_LOSS;
        record->lost = ((const uint64_t *)body)[1];
        return true;
    default:
        return false;
    }
}
