#include "capture/agent/backend.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/agent/connections.h"
#include "capture/agent/find.h"
#include "capture/agent/image.h"
#include "capture/inject/inject.h"
#include "lib/base/log.h"
#include "lib/base/units.h"

/* The libraries are mapped some time before the agent's constructor runs. */
#define START_UP_LIMIT_NS (5 * NS_PER_S)
#define AWAITED_LIMIT 256

struct awaited {
    pid_t pid;
    uint64_t until;
    bool has_runtime;
};

struct agent_backend {
    struct backend backend;
    const struct capture_options *options;
    struct connections connections;
    ARRAY(struct awaited) awaited;
    char *variables[4];
};

static struct agent_backend *agent_of(struct backend *backend)
{
    return CONTAINER_OF(backend, struct agent_backend, backend);
}

static void say_why_not(const struct capture_options *options, pid_t pid, int error)
{
    if (!error)
        say("the agent in process %d has not found the runtime: that is linked into the program, or was "
            "loaded unannounced (as in a program built with -pg).\n"
            "  If it is a library, start the program with libdnn.so in LD_PRELOAD.",
            pid);
    else if (error == -ENOENT && options->command)
        say("process %d did not load the agent: it is static or set-uid, or LD_PRELOAD was cleared.\n"
            "  To load it there:  sudo bputraced --pid %d --inject",
            pid, pid);
    else if (error == -ENOENT)
        say("process %d has no agent in it, and we load one only with your consent.\n"
            "  To load it now:  sudo bputraced --pid %d --inject\n"
            "  Or start the program with libbputraced-agent.so in LD_PRELOAD, or as:  bputraced -- CMD",
            pid, pid);
    else if (error == -EACCES || error == -EPERM)
        say("no permission to reach into process %d.\n  Run the same command with sudo.", pid);
    else if (error == -EBUSY)
        say("process %d already has %d tracers, which is all that its agent serves.\n  End one of them.", pid,
            CHANNEL_SLOTS);
    else if (error == -EPROTO)
        say("the agent in process %d is from another version of bputraced, or damaged.\n"
            "  Use that version, or restart the program.",
            pid);
    else if (error == -EAGAIN)
        say("the agent in process %d could not make its shared memory.\n"
            "  Raise the program's limits on file size, open files and address space (ulimit -f, -n, -v).",
            pid);
    else
        say("cannot connect to the agent in process %d: %s.", pid, strerror(-error));
}

static void refuse(struct connections *connections, pid_t pid, int error)
{
    struct agent_backend *agent = CONTAINER_OF(connections, struct agent_backend, connections);
    struct missed *missed = &agent->backend.missed;

    if (missed_add_if_no_descriptor(missed, pid, error))
        return;
    if (error == -ENOSPC) {
        char *reason = format_text("the agent's back end traces at most %d processes at a time.\n"
                                   "  Choose fewer, with --name or --pid.",
                                   CONNECTION_LIMIT);

        missed_add(missed, pid, reason);
        free(reason);
    } else if (!missed_has(missed, pid)) {
        say_why_not(agent->options, pid, error);
        /* Without an agent, or without our rights, it was never ours to trace. */
        if (error == -EBUSY || error == -EPROTO || error == -ENOMEM)
            missed_add(missed, pid, NULL);
    }
}

static bool is_wanted(struct connections *connections, pid_t pid, const char *name)
{
    struct backend *backend = &CONTAINER_OF(connections, struct agent_backend, connections)->backend;

    return backend->admit(backend->admit_context, pid, name);
}

/* -EAGAIN counts as success: the agent is there, and only not ready. */
static bool reach(struct agent_backend *agent, pid_t pid, bool has_runtime)
{
    int error = connections_add(&agent->connections, pid);

    /* A child of system() had its parent's runtime for a moment, and is a shell by now. */
    if (error == -ENOENT && has_runtime && agent->connections.is_on && !agent_look_for(pid).has_runtime)
        return false;
    if (error == -ENOENT && agent->options->inject && proc_live_thread(pid)) {
        if (!inject_library(pid, agent_image, agent_image_size()))
            return false;
        error = connections_add(&agent->connections, pid);
    }
    /* One that has ended may have handed over its channel first. */
    if (!error || error == -EAGAIN || !proc_live_thread(pid))
        return true;
    refuse(&agent->connections, pid, error);
    return false;
}

static bool enter(struct backend *backend, pid_t pid, bool has_runtime)
{
    struct agent_backend *agent = agent_of(backend);

    if (!reach(agent, pid, has_runtime))
        return false;
    if (agent->awaited.count < AWAITED_LIMIT)
        *array_append(&agent->awaited) =
            (struct awaited){pid, monotonic_ns() + START_UP_LIMIT_NS, has_runtime};
    return true;
}

static void leave(struct backend *backend, pid_t pid)
{
    struct agent_backend *agent = agent_of(backend);

    connections_remove(&agent->connections, pid);
    array_for_each(awaited, &agent->awaited)
        awaited->pid = awaited->pid == pid ? 0 : awaited->pid;
}

static bool hook_functions(struct backend *backend, pid_t pid, const uint64_t *keys, size_t count)
{
    bool succeeded = true;

    array_for_each(connection, &agent_of(backend)->connections.open) {
        if (connection_pid(*connection) == pid)
            succeeded &= connection_hook_functions(*connection, keys, count);
    }
    return succeeded;
}

/* The agent has no thread, and the program may make no hooked call that would let it take the functions. */
static void update_by_injection(struct agent_backend *agent)
{
    array_for_each(connection, &agent->connections.open) {
        uint64_t function = connection_pending_update(*connection);

        if (!function || inject_call(connection_pid(*connection), function))
            connection_expect_no_delay(*connection);
    }
}

static void enable(struct backend *backend, bool on)
{
    struct agent_backend *agent = agent_of(backend);

    connections_switch(&agent->connections, on);
    if (on && agent->options->inject)
        update_by_injection(agent);
    /* A command's programs find us by their environment. */
    if (on && !agent->options->command && !connections_publish(&agent->connections))
        say("warning: the first tasks of new programs may be missed, since we cannot listen at any of the "
            "agent's %d public addresses.\n  End another tracer. To list them:  ss -xlp | grep "
            "bputraced-agent",
            PUBLIC_ADDRESSES);
}

/* Until the agent has hooked the runtime that we know the process to have. */
static bool is_still_awaited(struct agent_backend *agent, const struct awaited *awaited)
{
    pid_t pid = awaited->pid;

    if (!pid || connections_have_hooks(&agent->connections, pid))
        return false;

    int error = connections_add(&agent->connections, pid);
    if (!error && !awaited->has_runtime)
        return false;
    if ((!error || error == -EAGAIN) && monotonic_ns() < awaited->until)
        return true;
    if (error != -ENOENT && proc_live_thread(pid))
        refuse(&agent->connections, pid, error);
    return false;
}

static void drain(struct backend *backend, struct stream *stream)
{
    struct agent_backend *agent = agent_of(backend);
    size_t kept = 0;

    connections_drain(&agent->connections, stream);
    array_for_each(awaited, &agent->awaited) {
        if (is_still_awaited(agent, awaited))
            agent->awaited.items[kept++] = *awaited;
    }
    agent->awaited.count = kept;
    missed_send(&backend->missed, stream); /* now, since this drain may be the last */
}

static void free_backend(struct backend *backend)
{
    struct agent_backend *agent = agent_of(backend);

    connections_close(&agent->connections);
    missed_free(&backend->missed);
    for (char **variable = agent->variables; *variable; variable++)
        free(*variable);
    free(agent->awaited.items);
    free(agent);
}

static char *put_first(const char *name, const char *value)
{
    const char *old = getenv(name);

    return old && *old ? format_text("%s=%s:%s", name, value, old) : format_text("%s=%s", name, value);
}

static bool prepare_for_command(struct agent_backend *agent)
{
    struct tracer_slot slot = agent->connections.slot;
    char *path = agent_image_unpack();

    if (!path)
        return false;
    agent->variables[0] = put_first("LD_PRELOAD", path);
    agent->variables[1] = format_text(TRACER_VARIABLE "=%" PRIx64 ":%" PRIx64 ":%d", slot.tracer,
                                      slot.ring_size, agent->connections.has_probes);
    /* A program built with AddressSanitizer would refuse to start after any preloaded library. */
    agent->variables[2] = put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
    agent->backend.child_variables = agent->variables;
    free(path);
    return true;
}

/* Those that have no runtime yet are then seen from their first call. */
static bool enter_named_early(struct agent_backend *agent)
{
    array_for_each(pid, &agent->options->pids) {
        bool will_have_agent = agent->options->inject || agent->connections.has_probes || agent_is_in(*pid) ||
                               agent_look_for(*pid).error;

        if (will_have_agent && !reach(agent, *pid, false))
            return false;
    }
    return true;
}

static uint64_t ring_size_for(uint64_t wanted)
{
    uint64_t size = RING_SIZE_LEAST;

    while (size < MIN(wanted ? wanted : RING_SIZE_USUAL, RING_SIZE_MOST))
        size *= 2;
    return size;
}

struct backend *agent_backend_open(const struct capture_options *options)
{
    struct agent_backend *agent = allocate(sizeof(*agent));

    agent->options = options;
    agent->backend = (struct backend){.name = "agent",
                                      .enter = enter,
                                      .leave = leave,
                                      .hook_functions = hook_functions,
                                      .enable = enable,
                                      .drain = drain,
                                      .free = free_backend};
    agent->connections.has_probes = options->probes.count;
    if (!connections_open(&agent->connections, ring_size_for(options->buffer_size))) {
        say("cannot open a Unix socket for the agent: %m.");
    } else if (options->command ? prepare_for_command(agent) : enter_named_early(agent)) {
        agent->connections.is_wanted = is_wanted;
        agent->connections.on_refusal = refuse;
        agent->backend.wake_fd = listener_descriptor(agent->connections.listener);
        return &agent->backend;
    }
    free_backend(&agent->backend);
    return NULL;
}

bool agent_backend_can_enter(const struct capture_options *options)
{
    if (options->command || options->inject)
        return true;
    array_for_each(pid, &options->pids) {
        if (agent_is_in(*pid))
            return true;
    }
    return options->pids.count == 0 && geteuid() == 0;
}
