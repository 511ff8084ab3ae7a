#include "capture/targets.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "capture/agent/find.h"
#include "capture/announce.h"
#include "capture/lifecycle.h"
#include "capture/probes/bindings.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define PROCESS_LIMIT 4096
#define ANCESTOR_LIMIT 32
#define SWEEP_NS NS_PER_S
#define LONGEST_EXIT_NS NS_PER_S
#define POLLING_SWEEP_NS (200 * NS_PER_MS)
/* A launcher or a forked child has usually become another program by then, and needs no agent. */
#define EXEC_WAIT_NS (100 * NS_PER_MS)

/* What we know of a process's past when we meet it. */
struct origin {
    uint64_t time;
    bool from_start;  /* it cannot have used the runtime before `time` */
    const char *name; /* NULL: ask /proc */
    const struct process *parent;
};

static struct process *find(const struct targets *targets, pid_t pid)
{
    return table_get(&targets->processes, 0, pid);
}

static void note_process(struct targets *targets, const struct process *process, const struct origin *origin)
{
    char name[COMM_SIZE];

    if (process->chosen)
        targets->seen.chosen = process->pid;
    if (!origin->name)
        proc_name(process->pid, name);
    stream_note(targets->notes, origin->name ? origin->name : name, .type = NOTE_PROCESS,
                .time = origin->time, .pid = process->pid,
                .value = {process->chosen, origin->from_start, origin->parent ? origin->parent->pid : 0});
}

static struct process *add(struct targets *targets, pid_t pid, bool chosen, struct origin origin)
{
    if (table_count(&targets->processes) >= PROCESS_LIMIT || pid == getpid())
        return NULL;

    struct process *process = process_new(pid, chosen, origin.time);
    table_put(&targets->processes, 0, pid, process);
    DL_APPEND(targets->list, process);
    targets->chosen_count += chosen;
    process->is_new = origin.from_start;
    process->needs_scan = chosen && !origin.from_start;
    /* A child has its parent's files, but not the probes that were bound to its parent alone. */
    process->needs_scan |=
        origin.parent && (targets->files.patterns.all.count || (origin.parent->roles & common_roles()));
    if (origin.parent)
        process_inherit(process, origin.parent);
    note_process(targets, process, &origin);
    return process;
}

static void forget(struct targets *targets, struct process *process)
{
    table_remove(&targets->processes, 0, process->pid);
    DL_DELETE(targets->list, process);
    process_free(process, targets->files.backend);
}

static void end_program(struct targets *targets, struct process *process, uint64_t time, bool is_exec)
{
    if (process->first_event_at && !process->said_missing)
        process_say_missing(process);
    if (process->chosen && roles_runtime(process->roles) && !targets->seen.with_runtime)
        targets->seen.with_runtime = process->pid;
    stream_note(targets->notes, NULL, .type = NOTE_EXIT, .time = time, .pid = process->pid,
                .value = {is_exec, process->has_ended ? process->alive_at : 0});
    targets->chosen_count -= process->chosen;
    bindings_remove_process(&targets->files, process->pid, is_exec);
    forget(targets, process);
}

static bool is_wanted(const struct targets *targets, pid_t pid)
{
    char name[COMM_SIZE];

    if (targets->options->all || capture_node_matches(targets->options->node, pid) ||
        (targets->options->name && proc_name(pid, name) &&
         capture_name_matches(targets->options->name, name)))
        return true;
    for (int depth = 0; depth < ANCESTOR_LIMIT && (pid = proc_status_number(pid, "PPid:")) > 0; depth++) {
        if (targets_has_chosen(targets, pid))
            return true;
    }
    return false;
}

/*
 * Without the runtime, --all takes only a process that shows itself: by an event, or by having the agent.
 * We do not inject into, or warn about, every daemon that has a camera's library.
 */
static bool is_part_of_all(const struct targets *targets, pid_t pid)
{
    return process_may_have_probes(pid) &&
           (process_may_have_runtime(pid) || (targets->files.backend->enter && agent_is_in(pid)));
}

static void add_from_proc(struct targets *targets)
{
    pid_array pids = {0};

    proc_list_processes(&pids);
    array_for_each(pid, &pids) {
        if (!find(targets, *pid) && is_wanted(targets, *pid) && proc_live_thread(*pid) &&
            (!targets->options->all || is_part_of_all(targets, *pid)))
            add(targets, *pid, true, (struct origin){.time = monotonic_ns()});
    }
    free(pids.items);
}

/* Its time is early, so that it comes before every event that is not decoded yet. */
static void note_attaching(struct targets *targets, const struct process *process)
{
    if (process->attached_at > process->since)
        stream_note(targets->notes, NULL, .type = NOTE_ATTACHING, .time = process->since, .pid = process->pid,
                    .value = {process->attached_at});
}

static void note_gap(struct targets *targets, struct process *process)
{
    note_attaching(targets, process);
    stream_note(targets->notes, NULL, .type = NOTE_GAP, .time = monotonic_ns(), .pid = process->pid,
                .value = {!process->may_miss_returns});
}

static void take_fork(struct targets *targets, const struct perf_record *change)
{
    const struct process *parent = find(targets, change->parent.pid);

    if (parent && parent->chosen)
        add(targets, change->pid, true, (struct origin){change->time, true, NULL, parent});
}

static void take_rename(struct targets *targets, struct process *process, const struct perf_record *change)
{
    bool named = capture_name_matches(targets->options->name, change->name);

    if (!process && named)
        add(targets, change->pid, true, (struct origin){change->time, false, change->name, NULL});
    if (!process)
        return;
    if (named && !process->chosen) {
        process->chosen = process->needs_scan = true;
        targets->chosen_count++;
    }
    note_process(targets, process, &(struct origin){.time = change->time, .name = change->name});
}

/* The runtime's libraries come first, since tasks are lost until they are probed. */
static bool can_wait_for_scan(const struct targets *targets, const struct process *process,
                              const struct mapping *mapping)
{
    return process->needs_scan && !targets->files.patterns.all.count && !has_probed_file_name(mapping->path);
}

static void take_mapping(struct targets *targets, struct process *process, const struct perf_record *change)
{
    const char *path = change->mapping.path;

    /* At an exec, the new arguments may not be there yet. So a node is known by its first library. */
    if (!process && (targets->options->all ? has_runtime_file_name(path)
                                           : has_probed_file_name(path) &&
                                                 capture_node_matches(targets->options->node, change->pid))) {
        process = add(targets, change->pid, true, (struct origin){.time = change->time, .from_start = true});
        if (process)
            process->needs_scan = true;
    }
    if (process && process->chosen && !can_wait_for_scan(targets, process, &change->mapping) &&
        process_add_mapping(process, &targets->files, &change->mapping, change->time) > change->time)
        note_gap(targets, process);
}

/* A process that exits loses its threads one after another, and the last can take long to free its memory. */
static void take_thread_exit(struct process *process, uint64_t time)
{
    if (elapsed(process->alive_at, time) > LONGEST_EXIT_NS)
        process->alive_at = time;
    process->thread_exited_at = time;
}

/* Only a main thread's fork or name is its process's. */
static bool is_about_process(const struct perf_record *change)
{
    if (change->kind == PERF_MAPPING)
        return change->mapping.inode != 0;
    return change->kind == PERF_EXIT || change->pid == change->thread;
}

static void take_change(void *context, const struct perf_record *change)
{
    struct targets *targets = context;
    struct process *process = find(targets, change->pid);
    bool is_new_program = change->kind == PERF_FORK || change->kind == PERF_EXEC;
    bool was_chosen = process && process->chosen;

    targets->changes_lost |= change->kind == PERF_LOSS;
    if (change->pid <= 0 || !is_about_process(change))
        return;
    if (process && is_new_program && change->time < process->since)
        return;
    if (process && is_new_program)
        end_program(targets, process, change->time, change->kind == PERF_EXEC);

    if (change->kind == PERF_FORK)
        take_fork(targets, change);
    else if (change->kind == PERF_EXEC && ((was_chosen && !targets->options->all) ||
                                           capture_name_matches(targets->options->name, change->name)))
        add(targets, change->pid, true, (struct origin){change->time, true, change->name, NULL});
    else if (change->kind == PERF_EXEC && was_chosen)
        bindings_remove_process(&targets->files, change->pid, false);
    else if (change->kind == PERF_RENAME)
        take_rename(targets, process, change);
    else if (change->kind == PERF_MAPPING)
        take_mapping(targets, process, change);
    else if (change->kind == PERF_EXIT && process)
        take_thread_exit(process, change->time);
}

static void take_changes(struct targets *targets)
{
    if (targets->lifecycle)
        perf_events_merge(targets->lifecycle, monotonic_ns(), take_change, targets);
}

static bool is_named_by_pid(const struct targets *targets, pid_t pid)
{
    array_for_each(named, &targets->options->pids) {
        if (*named == pid)
            return true;
    }
    return false;
}

/* A process with no runtime, such as a camera node, is entered for its other libraries. */
static bool should_enter(const struct targets *targets, const struct process *process, uint64_t now)
{
    if (roles_runtime(process->roles))
        return !process->runtime_found_at;

    bool may_exec = process->is_new && elapsed(process->since, now) < EXEC_WAIT_NS;
    if (process->tried_to_enter || (may_exec && targets->files.backend->enter))
        return false;
    return process->roles & ~runtime_roles() & ~(targets->options->all ? common_roles() : 0);
}

static void enter(struct targets *targets, struct process *process)
{
    struct backend *backend = targets->files.backend;

    /* The libraries under it may have been loaded while we probed the first. */
    if (process_scan(process, &targets->files) > process->since)
        note_gap(targets, process);

    bool has_runtime = roles_runtime(process->roles);
    process->tried_to_enter = true;
    process->runtime_found_at = has_runtime ? monotonic_ns() : 0;
    process->entered = !backend->enter || backend->enter(backend, process->pid, has_runtime);
    targets->has_failed |= !process->entered && (has_runtime || is_named_by_pid(targets, process->pid));
    /* Only now can the agent be told the functions of --probe. */
    process->needs_scan |= backend->hook_functions && targets->files.patterns.all.count;
    if (has_runtime)
        no_tasks_note_runtime(&targets->seen, process, targets_inject(targets));
    if (process->entered && !process->switches && targets->options->thread_states != THREAD_STATES_OFF)
        process->switches = switches_new(
            process->pid, targets->options->thread_states == THREAD_STATES_ALWAYS, targets->notes);
    if (process->entered && targets->announces)
        announce_process(process);
}

/* Calls may have returned while the probes were gone. */
static void follow_thread(struct targets *targets, pid_t pid)
{
    uint64_t unprobed_at = bindings_follow_thread(&targets->files, pid);

    if (unprobed_at)
        stream_note(targets->notes, NULL, .type = NOTE_GAP, .time = unprobed_at, .pid = pid);
}

/* A sweep, now and then, checks in /proc what the perf records may not have told. */
static void update_process(struct targets *targets, struct process *process, uint64_t now, bool sweeps)
{
    bool may_have_ended = process->thread_exited_at && elapsed(process->thread_exited_at, now) < SWEEP_NS;
    pid_t pid = process->pid;

    if (sweeps || may_have_ended)
        process->has_ended = !proc_live_thread(pid);
    if (sweeps && !process->has_ended && !targets->lifecycle)
        process->alive_at = now;
    if (!process->chosen || process->has_ended)
        return;
    process->needs_scan |= sweeps && (!targets->lifecycle || targets->changes_lost);
    if (may_have_ended)
        follow_thread(targets, pid);
    if (process->needs_scan && process_scan(process, &targets->files) > process->since)
        note_gap(targets, process);
    if (should_enter(targets, process, now))
        enter(targets, process);
    if (process->first_event_at && !process->said_missing)
        process_say_missing(process);
}

void targets_drain_switches(struct targets *targets)
{
    for_each_process(process, targets) {
        if (process->switches)
            switches_drain(process->switches);
    }
}

void targets_update(struct targets *targets)
{
    uint64_t now = monotonic_ns();

    targets->previous_update_at = targets->updated_at;
    targets->updated_at = now;
    take_changes(targets);

    bool sweeps = now - targets->swept_at >= (targets->lifecycle ? SWEEP_NS : POLLING_SWEEP_NS);
    if (sweeps && (!targets->lifecycle || targets->changes_lost))
        add_from_proc(targets);
    for_each_process(process, targets)
        update_process(targets, process, now, sweeps);
    targets_drain_switches(targets);
    if (sweeps) {
        files_tidy(&targets->files);
        targets->swept_at = now;
        targets->changes_lost = false;
    }
}

void targets_remove_ended(struct targets *targets)
{
    struct process *process, *next;

    DL_FOREACH_SAFE(targets->list, process, next) {
        if (process->has_ended)
            end_program(targets, process, monotonic_ns(), false);
    }
    missed_send(&targets->files.backend->missed, targets->notes);
}

/* We do not know which files it maps, so any probes that went live since its event may be on one of them. */
static struct process *add_by_event(struct targets *targets, const struct event *event)
{
    struct process *process =
        add(targets, event->pid, is_wanted(targets, event->pid), (struct origin){.time = event->time});

    if (!process)
        return NULL;
    array_for_each(file, &targets->files.probed)
        process->attached_at = MAX(process->attached_at, (*file)->attached_at);
    note_attaching(targets, process);
    return process;
}

struct process *targets_process_of(struct targets *targets, const struct event *event)
{
    struct process *process = find(targets, event->pid);

    /* By its first event, it may have loaded libraries that we have not heard of yet. */
    if ((process && process->first_event_at) || (event->pid & FOREIGN_PID))
        return process;
    take_changes(targets);
    process = find(targets, event->pid);
    return process ? process : add_by_event(targets, event);
}

/* The process waits meanwhile, so even one that is about to end can be looked into. */
static bool admit(void *context, pid_t pid, const char *name)
{
    struct targets *targets = context;

    take_changes(targets);

    struct process *process = find(targets, pid);
    bool wanted = process || is_wanted(targets, pid), is_alive = proc_live_thread(pid);
    /* If we were slow it has made events already, and it must be known as chosen before the first. */
    struct origin origin = {targets->previous_update_at, true, is_alive ? NULL : name, NULL};

    if (process && process->since >= targets->updated_at)
        note_process(targets, process, &origin);
    if (!process && (wanted || (!is_alive && capture_name_matches(targets->options->name, name))))
        process = add(targets, pid, true, origin);
    if (!process || !process->chosen)
        return false;
    if (is_alive && (!process->runtime_found_at || targets->files.patterns.all.count)) {
        process->needs_scan = true;
        update_process(targets, process, monotonic_ns(), false);
    }
    return true;
}

static void watch_process(struct targets *targets, pid_t pid)
{
    int error = perf_events_add_process(targets->lifecycle, pid);

    if (error && error != -ESRCH) {
        say_debug("no perf records of process %d: %s", pid, strerror(-error));
        perf_events_free(targets->lifecycle);
        targets->lifecycle = NULL;
    }
}

static void watch_machine(struct targets *targets)
{
    int error = perf_events_add(targets->lifecycle, EVERY_THREAD, EVERY_CPU);

    if (error) {
        say("cannot watch for new processes with perf events: %s.\n  Reading /proc instead, which costs "
            "more.",
            strerror(-error));
        perf_events_free(targets->lifecycle);
        targets->lifecycle = NULL;
    }
}

bool targets_open(struct targets *targets, const struct capture_options *options, struct backend *backend,
                  struct stream *notes, pid_t command)
{
    *targets = (struct targets){.options = options, .notes = notes};
    backend->admit = admit;
    backend->admit_context = targets;
    if (!files_init(&targets->files, backend, notes, options))
        return false;
    targets->lifecycle = lifecycle_new(!targets_are_open_ended(targets));
    if (targets_are_open_ended(targets))
        watch_machine(targets);
    if (command)
        add(targets, command, true, (struct origin){.time = monotonic_ns(), .from_start = true});
    array_for_each(pid, &options->pids) {
        if (!find(targets, *pid))
            add(targets, *pid, true, (struct origin){.time = monotonic_ns()});
    }
    if (!command)
        add_from_proc(targets);
    for_each_process(process, targets) {
        if (targets->lifecycle && !targets_are_open_ended(targets))
            watch_process(targets, process->pid);
    }
    /* Making the descriptor uses up a pending wake-up, so it must come before the command runs. */
    if (targets->lifecycle)
        perf_events_descriptor(targets->lifecycle);
    targets_update(targets);
    return targets_are_open_ended(targets) || !(targets->has_failed || targets->files.has_failed);
}

void targets_close(struct targets *targets)
{
    while (targets->list)
        forget(targets, targets->list);
    missed_free(&targets->files.backend->missed);
    files_free(&targets->files);
    perf_events_free(targets->lifecycle);
    free(targets->seen.failure);
}
