#include "agent/thread.h"

#include <sys/prctl.h>

#include "agent/system.h"

#define MEMORY_SPAN (20 * NS_PER_MS)

typedef uint64_t loose_word __attribute__((aligned(1), may_alias));

static __thread struct agent_thread current;

static __attribute__((noinline)) void renew(struct agent_thread *thread, uint64_t now)
{
    thread->good_until = now + MEMORY_SPAN;
    if (!thread->tid)
        thread->tid = QUIET_SYSCALL(gettid, 0);
    QUIET_SYSCALL(prctl, PR_GET_NAME, thread->name);
    for (size_t i = 0; i < KNOWN_PAGES; i++)
        thread->readable_pages[i] = 0;
}

struct agent_thread *thread_at(uint64_t now)
{
    struct agent_thread *thread = &current;

    __asm__("" : "+r"(thread)); /* or the compiler asks the dynamic linker for it at every use */
    if (now >= thread->good_until)
        renew(thread, now);
    return thread;
}

void thread_forget(void)
{
    current.tid = 0;
    current.good_until = 0;
}

/* The boards have no process_vm_readv. This call reads its set before it refuses the operation. */
static __attribute__((noinline)) bool is_readable(uint64_t page)
{
    return page && QUIET_SYSCALL(rt_sigprocmask, -1, page * SMALL_PAGE, NULL, sizeof(uint64_t)) == -EINVAL;
}

/*
 * A page that the program points into is asked about once in a MEMORY_SPAN. One that we only run on into is
 * asked about each time, because a correct program may have unmapped it.
 */
static bool may_read(struct agent_thread *thread, uint64_t pointer, uint64_t address)
{
    uint64_t page = address / SMALL_PAGE, *known = &thread->readable_pages[page % KNOWN_PAGES];

    if (page != pointer / SMALL_PAGE)
        return is_readable(page);
    if (*known != page && is_readable(page))
        *known = page;
    return page && *known == page;
}

/* Reading what other threads are writing is this function's job. */
__attribute__((no_sanitize("thread"))) bool thread_peek(struct agent_thread *thread, uint64_t *to,
                                                        uint64_t pointer, uint64_t offset, size_t count)
{
    uint64_t address = pointer + offset, last = address + count * sizeof(*to) - 1;
    size_t readable = count;

    if (!may_read(thread, pointer, address))
        readable = 0;
    else if (last / SMALL_PAGE != address / SMALL_PAGE && !may_read(thread, pointer, last))
        readable = (SMALL_PAGE - address % SMALL_PAGE) / sizeof(*to);
    for (size_t i = 0; i < readable; i++)
        to[i] = ((const loose_word *)address)[i];
    for (size_t i = readable; i < count; i++)
        to[i] = 0;
    return readable == count;
}

__attribute__((no_sanitize("thread"))) uint64_t thread_peek_word(struct agent_thread *thread,
                                                                 uint64_t pointer, uint64_t offset)
{
    uint64_t page = pointer / SMALL_PAGE, word;

    if (page && thread->readable_pages[page % KNOWN_PAGES] == page &&
        pointer + offset - page * SMALL_PAGE <= SMALL_PAGE - sizeof(word))
        return *(const loose_word *)(pointer + offset);
    thread_peek(thread, &word, pointer, offset, 1);
    return word;
}
