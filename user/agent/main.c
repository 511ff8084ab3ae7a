/* The agent starts no thread and catches no signal. It runs only on a load, a fork or a hooked call. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "agent/ring_writer.h"
#include "agent/rows.h"
#include "agent/scan_libraries.h"
#include "agent/thread.h"

#define EXPORTED __attribute__((visibility("default")))

/* If a program has several copies of the agent, they all see the first one's. */
EXPORTED bool bputraced_agent_is_loaded;

static bool is_started, has_hooks, has_runtime, was_offered;

static void get_rows(void)
{
    ring_writer_ask_for_rows();
    if (ring_writer_has_new_rows())
        rows_update();
}

static void hook_new_libraries(void)
{
    if (!scan_is_due())
        return;
    get_rows();

    enum object_kind found = scan_libraries();
    /* An update that could not reach all libraries is confirmed now. */
    rows_update();

    bool is_first_runtime =
        (found & OBJECT_RUNTIME) && !__atomic_exchange_n(&has_runtime, true, __ATOMIC_RELAXED);
    if (is_first_runtime)
        ring_writer_report(STATUS_HOOKED_RUNTIME);
    if (is_first_runtime || (found && !__atomic_exchange_n(&has_hooks, true, __ATOMIC_RELAXED)))
        ring_writer_announce();

    bool is_first_offer =
        (found & OBJECT_WORTH_TRACING) && !__atomic_exchange_n(&was_offered, true, __ATOMIC_RELAXED);
    if (!is_first_runtime && !is_first_offer)
        return;
    /* The tracer that injects us cannot answer until we return. */
    if (!agent_was_injected()) {
        ring_writer_offer();
        get_rows();
    }
    ring_writer_expect_calls();
}

/*
 * The start-up code of every library calls this profiling hook, after relocation and before its constructors.
 * Wrapping dlopen instead would change where it searches, since it goes by its caller.
 */
EXPORTED void __gmon_start__(void)
{
    int kept = errno;

    if (SHARED_LOAD(&is_started))
        hook_new_libraries();
    errno = kept;
}

static void start_in_child(void)
{
    thread_forget();
    ring_writer_reopen();
    rows_reset_in_child();
    if (has_hooks || has_runtime)
        ring_writer_announce();
    ring_writer_ask_for_rows();
}

__attribute__((constructor)) static void start(void)
{
    int kept = errno;

    if (bputraced_agent_is_loaded)
        return;
    bputraced_agent_is_loaded = true;
    ring_writer_open(secure_getenv(TRACER_VARIABLE), agent_was_injected());
    pthread_atfork(NULL, NULL, start_in_child);
    SHARED_STORE(&is_started, true);
    hook_new_libraries();
    errno = kept;
}
