/* What a sampler reports, in order of time. An archive is these records, so it can be unwound anywhere. */
#pragma once

#include "lib/stacks/binary.h"
#include "lib/stacks/symbols.h"
#include "lib/system/proc.h"
#include "model/phase.h"

/* Archives hold these numbers. */
enum record_kind {
    RECORD_SAMPLE,
    RECORD_MAP,
    RECORD_NAME,
    RECORD_EXEC, /* with a name */
    RECORD_FORK,
    RECORD_EXIT,
    RECORD_SLEEP,
    RECORD_PREEMPT,
    RECORD_RESUME,
    RECORD_LOSS,
    RECORD_END,
    RECORD_PHASE,  /* out of order: it comes once its task is over */
    RECORD_PYTHON, /* one or two come before a sample on the CPU, and one before the end of a sleep */
    RECORD_KIND_COUNT
};

#define NO_BINARY UINT64_MAX

/* Where a Python thread was, close to the time of the record that follows. */
struct python_record {
    const struct stack *stack; /* NULL if it was not read */
    uint64_t instruction;      /* the address of its innermost frame's; 0 if it was read too far away */
    uint64_t frame;            /* as in struct python_reading */
    uint32_t binary;           /* the interpreter */
    uint32_t is_repeated;      /* an earlier sample had this reading too */
};

struct profile_record {
    uint64_t kind, time;
    uint32_t pid, thread;
    union {
        struct {
            uint64_t start, end, offset;
            uint64_t binary; /* an index into the source's, or NO_BINARY */
        } map;
        struct {
            uint32_t pid, thread;
        } parent;
        struct {
            uint64_t kind, end; /* from `time` on; thread 0 stands for the whole process */
        } phase;
        struct python_record python;
        char name[COMM_SIZE];
        uint64_t lost;
    };
};

/* A thread at one instant; comes with a RECORD_SAMPLE. */
struct thread_snapshot {
    struct registers registers; /* none is known for a kernel thread or a 32-bit program */
    struct stack_copy copy;
    const uint64_t *kernel_chain; /* innermost first */
    size_t kernel_depth;
    bool at_switch; /* it is leaving the CPU; only set where both kinds of samples are taken */
};

typedef void record_handler(void *context, const struct profile_record *record,
                            const struct thread_snapshot *snapshot);

/* How the samples were taken. */
struct sampling {
    uint64_t start, wall_clock_ns;
    uint64_t period_ns; /* 0 off the CPU, where each switch is a sample */
    uint32_t machine;
    uint32_t cpu_count;  /* if whole CPUs were sampled; else 0 */
    uint64_t has_phases; /* tasks were traced meanwhile */
    char subject[256];
};

/* What records refer to. */
struct profile_source {
    struct sampling sampling;
    ARRAY(struct binary *) binaries;
    struct kernel_symbols kernel;
    struct debug_files debug_files;
};

/* Takes over `fd`, which may be negative, and returns the index. */
size_t profile_source_add_binary(struct profile_source *source, const char *path, int fd);
void profile_source_clear(struct profile_source *source);
