/* The processes and threads that the records tell of; all zeros is none. */
#pragma once

#include "analysis/profile/record.h"
#include "lib/stacks/space.h"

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
};

struct sampled_threads {
    struct table processes, threads;
    uint64_t swept;
};

/* Takes the records about names, mappings and lives; returns the thread of any record. */
struct sampled_thread *threads_follow(struct sampled_threads *threads, const struct profile_record *record,
                                      const struct profile_source *source);
void threads_clear(struct sampled_threads *threads);

/* The process's name, then the thread's if it differs. */
const struct stack *thread_root(const struct sampled_thread *thread);
