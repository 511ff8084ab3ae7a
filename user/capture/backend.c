#include "capture/backend.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "capture/agent/backend.h"
#include "capture/uprobe/backend.h"
#include "lib/base/log.h"

const char *const backend_names[] = {
    [BACKEND_AUTO] = "auto",
    [BACKEND_RINGBUF] = "ringbuf",
    [BACKEND_PERFBUF] = "perfbuf",
    [BACKEND_AGENT] = "agent",
};

static void say_why_not(const struct capture_options *options, enum backend_kind kind, int error)
{
    if (lacks_rights(error) && geteuid() != 0)
        say("no permission to load BPF programs, which needs root.\n  Run the same command with sudo.");
    else if (lacks_rights(error))
        say("no permission to load BPF programs: we are root, but lack CAP_SYS_ADMIN or the kernel is locked "
            "down.\n  In a container, use --privileged, or trace from the host.");
    else if (error == -ERROR_NO_UPROBES && options->pids.count > 0)
        say("this kernel has no uprobes (CONFIG_UPROBE_EVENTS is off).\n"
            "  To trace without them:  sudo bputraced --pid %d --inject\n"
            "  To enable them:         bputraced doctor",
            options->pids.items[0]);
    else if (error == -ERROR_NO_UPROBES)
        say("this kernel has no uprobes (CONFIG_UPROBE_EVENTS is off).\n"
            "  To trace without them, add:  --backend agent\n"
            "  To enable them:              bputraced doctor");
    else if (error == -ERROR_NO_TRACEFS)
        say("cannot write uprobe_events in tracefs, and this kernel has no other way to attach uprobes.\n"
            "  Mount it:  sudo mount -t tracefs tracefs /sys/kernel/tracing\n"
            "  In a container, use --privileged, or trace from the host.");
    else if (error == -ENOMEM)
        say("the kernel has no memory for the event buffer.\n  Choose a smaller --buffer.");
    else if (kind == BACKEND_RINGBUF && error == -EINVAL)
        say("this kernel has no BPF ring buffer (Linux 5.8).\n  Use --backend perfbuf, or leave the choice "
            "to us.");
    else
        say("the kernel refused the %s back end: %s.\n  To see what it lacks:  sudo bputraced doctor",
            backend_names[kind], strerror(-error));
}

static const char *reason_for_agent(int error)
{
    if (error == -ERROR_NO_UPROBES)
        return "the kernel has no uprobes";
    if (error == -ERROR_NO_TRACEFS)
        return "we cannot write uprobe_events in tracefs";
    if (lacks_rights(error))
        return geteuid() == 0 ? "we may not load BPF programs" : "we may not load BPF programs without root";
    return "the kernel refused our BPF programs";
}

static struct backend *fall_back_to_agent(const struct capture_options *options, int error)
{
    struct backend *backend = agent_backend_open(options);

    if (backend)
        backend->why = reason_for_agent(error);
    return backend;
}

struct backend *backend_open(const struct capture_options *options)
{
    if (options->backend == BACKEND_AGENT)
        return agent_backend_open(options);

    bool automatic = options->backend == BACKEND_AUTO;
    enum backend_kind kind = automatic ? BACKEND_RINGBUF : options->backend;
    const char *why = "the kernel has uprobes and a ring buffer";
    struct backend *backend = NULL;
    int error = uprobe_backend_open(&backend, kind, options->buffer_size);

    /* Before 5.11, EPERM may only mean that the locked-memory limit is too low. */
    if (automatic && error && error != -ERROR_NO_UPROBES && error != -ERROR_NO_TRACEFS) {
        kind = BACKEND_PERFBUF;
        why = "the kernel has uprobes but no ring buffer";
        error = uprobe_backend_open(&backend, kind, options->buffer_size);
    }
    if (automatic && error && error != -ENOMEM && agent_backend_can_enter(options))
        return fall_back_to_agent(options, error);
    if (error)
        say_why_not(options, kind, error);
    else if (automatic)
        backend->why = why;
    return backend;
}
