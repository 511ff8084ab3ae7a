/* The agent starts no thread and catches no signal. It runs only on a load, a fork or a hooked call. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "agent/outlet.h"
#include "agent/survey.h"
#include "agent/thread.h"

#define EXPORTED __attribute__((visibility("default")))

/* If a program has several copies of the agent, they all see the first one's. */
EXPORTED bool bputraced_agent_is_loaded;

static bool is_started, has_runtime;

static void hook_new_libraries(void)
{
    if (!survey_new_objects() || __atomic_exchange_n(&has_runtime, true, __ATOMIC_RELAXED))
        return;
    outlet_report(NEWS_HOOKED_RUNTIME);
    outlet_announce();
    /* The tracer that injects us cannot answer until we return. */
    if (!agent_was_injected())
        outlet_greet();
    outlet_expect_calls();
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
    outlet_reopen();
    if (has_runtime)
        outlet_announce();
}

__attribute__((constructor)) static void start(void)
{
    int kept = errno;

    if (bputraced_agent_is_loaded)
        return;
    bputraced_agent_is_loaded = true;
    outlet_open(secure_getenv(TRACER_VARIABLE), agent_was_injected());
    pthread_atfork(NULL, NULL, start_in_child);
    SHARED_STORE(&is_started, true);
    hook_new_libraries();
    errno = kept;
}
