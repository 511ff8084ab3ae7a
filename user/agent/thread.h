/* What the agent knows of the calling thread, so that an event needs no system call. */
#pragma once

#include "event.h"
#include "lib/base/common.h"

#define KNOWN_PAGES 16

struct agent_thread {
    uint64_t good_until;
    uint32_t tid;
    char name[EVENT_NAME_SIZE];
    uint64_t readable_pages[KNOWN_PAGES];
};

struct agent_thread *thread_at(uint64_t now);
/* For the child of a fork. */
void thread_forget(void);

/* thread_peek() for one word, which is quicker. */
uint64_t thread_peek_word(struct agent_thread *thread, uint64_t pointer, uint64_t offset);
/*
 * Copies `count` words from the program's `pointer` + `offset`, which may be anything. What cannot be read
 * becomes zeros, and the result false.
 */
bool thread_peek(struct agent_thread *thread, uint64_t *to, uint64_t pointer, uint64_t offset, size_t count);
