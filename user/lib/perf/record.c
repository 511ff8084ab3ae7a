#include "lib/perf/record.h"

#include <sys/sysmacros.h>

/* What follows the header. */
union record_body {
    struct {
        uint32_t pid, thread;
        uint64_t start, size, offset;
        uint32_t major, minor;
        uint64_t inode, generation;
        uint32_t protection, flags;
        char path[];
    } map;
    struct {
        uint32_t pid, thread;
        char name[];
    } comm;
    struct {
        uint32_t pid, parent_pid, thread, parent_thread;
    } task;
    struct {
        uint64_t id, count;
    } lost;
};

/* The thread, the time and the CPU take a word each. They start a sample, and end any other record. */
static const uint64_t *identity_of(const struct perf_event_header *header, uint64_t sample_type)
{
    int words = __builtin_popcountll(sample_type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU));

    return (const uint64_t *)header +
           (header->type == PERF_RECORD_SAMPLE ? 1 : header->size / sizeof(uint64_t) - words);
}

uint64_t perf_record_time(const struct perf_event_header *header, uint64_t sample_type)
{
    bool has_thread = sample_type & PERF_SAMPLE_TID;

    return sample_type & PERF_SAMPLE_TIME ? identity_of(header, sample_type)[has_thread] : 0;
}

static enum perf_kind kind_of(const struct perf_event_header *header)
{
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        return PERF_SAMPLE;
    case PERF_RECORD_MMAP2:
        return PERF_MAPPING;
    case PERF_RECORD_COMM:
        return header->misc & PERF_RECORD_MISC_COMM_EXEC ? PERF_EXEC : PERF_RENAME;
    case PERF_RECORD_FORK:
        return PERF_FORK;
    case PERF_RECORD_EXIT:
        return PERF_EXIT;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        if (!(header->misc & PERF_RECORD_MISC_SWITCH_OUT))
            return PERF_RESUME;
        return header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? PERF_PREEMPT : PERF_SLEEP;
    default:
        return header->type == PERF_RECORD_LOST ? PERF_LOSS : PERF_OTHER;
    }
}

static void read_body(const union record_body *body, struct perf_record *record)
{
    if (record->kind == PERF_MAPPING) {
        record->pid = body->map.pid;
        record->thread = body->map.thread;
        record->mapping = (struct mapping){body->map.start,  body->map.start + body->map.size,
                                           body->map.offset, makedev(body->map.major, body->map.minor),
                                           body->map.inode,  body->map.path};
    } else if (record->kind == PERF_RENAME || record->kind == PERF_EXEC) {
        record->pid = body->comm.pid;
        record->thread = body->comm.thread;
        record->name = body->comm.name;
    } else if (record->kind == PERF_FORK || record->kind == PERF_EXIT) {
        record->pid = body->task.pid;
        record->thread = body->task.thread;
        record->parent.pid = body->task.parent_pid;
        record->parent.thread = body->task.parent_thread;
    } else if (record->kind == PERF_LOSS) {
        record->lost = body->lost.count;
    }
}

struct perf_record perf_record_decode(const struct perf_event_header *header, uint64_t sample_type)
{
    const uint64_t *word = identity_of(header, sample_type);
    struct perf_record record = {.kind = kind_of(header)};

    /* Both architectures are little-endian. */
    if (sample_type & PERF_SAMPLE_TID) {
        record.pid = (uint32_t)*word;
        record.thread = *word++ >> 32;
    }
    record.time = sample_type & PERF_SAMPLE_TIME ? *word++ : 0;
    record.cpu = sample_type & PERF_SAMPLE_CPU ? (uint32_t)*word++ : 0;
    record.sample = word;
    read_body((const void *)(header + 1), &record);
    return record;
}
