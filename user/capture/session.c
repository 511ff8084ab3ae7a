#include "capture/session.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "capture/agent/backend.h"
#include "capture/announce.h"
#include "capture/board/board.h"
#include "capture/lifecycle.h"
#include "capture/probes/bindings.h"
#include "capture/probes/preattach.h"
#include "capture/probes/python_paths.h"
#include "lib/base/names.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "model/order.h"

/*
 * Between drains: while names must be looked up before a short program ends, while a capture watches for new
 * programs, while one runs, and else.
 */
#define EAGER_PERIOD_NS (2 * NS_PER_MS)
#define WATCH_PERIOD_NS (10 * NS_PER_MS)
#define BUSY_PERIOD_NS (25 * NS_PER_MS)
#define IDLE_PERIOD_NS (250 * NS_PER_MS)
/* No long wait begins this soon after a process or a request, whose trace may still have to be written. */
#define LONG_WAIT_AFTER_NS (2 * NS_PER_S)
#define EAGER_UNTIL_FIRST_EVENT_NS (5 * NS_PER_S)
#define EAGER_AFTER_FIRST_EVENT_NS (50 * NS_PER_MS)
/* A thread can be preempted between stamping an event and sending it. */
#define LEAST_DELAY_NS (50 * NS_PER_MS)
/* A back end that is behind is waited for this long at most. */
#define MOST_DELAY_NS NS_PER_S
/* A launcher can leave children behind: they get this long to load the runtime. */
#define ORPHAN_GRACE_NS (2 * NS_PER_S)
#define OWN_FDS 4

struct session {
    const struct capture_options *options;
    struct backend *backend;
    struct targets targets;
    struct child child;
    struct board *board;
    struct perf_events *wakeup; /* or NULL */
    uint64_t long_wait_ns, active_at;
    bool saves_wakeups;
    role_set preattached;

    struct stream from_backend, to_user;
    struct order *order;
    struct stream *stream;
    struct stream *early; /* or NULL */
    uint64_t started_at, drained_at, needed_at, watermark;
    uint64_t complete_until; /* as far as the last drain got */
};

struct process_lookup {
    struct lookup lookup;
    struct process *process;
    struct files *files;
};

static const char *function_at(const struct lookup *lookup, uint64_t address)
{
    const struct process_lookup *self = CONTAINER_OF(lookup, struct process_lookup, lookup);

    if (!process_function_at(self->process, address))
        process_scan(self->process, self->files);
    return process_function_at(self->process, address);
}

/* A uprobe has the offset built in; the agent reads no instructions. */
static __attribute__((noinline)) void send_with_member_offset(struct stream *stream,
                                                              const struct event *event,
                                                              const struct probe_row *row,
                                                              const struct process *process)
{
    for (size_t i = 0; i < EVENT_VALUES; i++) {
        if (row->before.value[i].kind == OPERAND_MEMBER_OFFSET && !event->value[i]) {
            struct event head = *event;

            head.value[i] = process_member_offset(process, row);
            stream_send(stream, &head, event->data, event->data_size);
            return;
        }
    }
    stream->take(stream, event);
}

/* Lets the event's source look into the process while that is still there. The notes go before the event. */
static void look_up_and_send(struct targets *targets, struct process *process, const struct event *event)
{
    const struct source *const *source = source_of_event(event);
    struct process_lookup self = {{event, MIN(process->since, event->time), process->chosen,
                                   source ? process->lookup_states[source - sources] : NULL,
                                   &process->looked_up, targets->notes, &targets->seen.failure, function_at},
                                  process,
                                  &targets->files};
    const struct probe_row *row = event->type & EVENT_RETURN ? NULL : probe_row_of(event);

    if (source && (*source)->look_up)
        (*source)->look_up(&self.lookup);
    if (row && row->callback && process->chosen) {
        uint64_t function = event->value[row->callback_argument - 1];

        if (lookup_is_first(&self.lookup, row->callback->type, function))
            bindings_add_callback(&targets->files, process->pid, row->callback, function);
    }
    if (row && row->getter)
        send_with_member_offset(targets->notes, event, row, process);
    else
        targets->notes->take(targets->notes, event);
}

static void take_from_backend(struct stream *stream, const struct event *event)
{
    if (is_other_request(event))
        return;

    struct session *session = CONTAINER_OF(stream, struct session, from_backend);
    struct process *process = event_is_note(event) ? NULL : targets_process_of(&session->targets, event);

    if (event->type == NOTE_BEHIND) {
        session->complete_until =
            clamp(event->time, elapsed(MOST_DELAY_NS, session->drained_at), session->complete_until);
        return;
    }
    if (process && !process->first_event_at)
        process_note_first_event(process, event->time);
    if (process && session->early)
        session->early->take(session->early, event);
    no_tasks_note_event(&session->targets.seen, process, event);
    if (process)
        look_up_and_send(&session->targets, process, event);
    else
        order_stream(session->order)->take(order_stream(session->order), event);
}

static __attribute__((noinline)) void pass_at_start(struct session *session, const struct event *event)
{
    struct event head = *event;

    head.time = session->started_at;
    stream_send(session->stream, &head, event->data, event->data_size);
}

/* Notes of what was there before the start count from the start. */
static void pass_to_user(struct stream *stream, const struct event *event)
{
    struct session *session = CONTAINER_OF(stream, struct session, to_user);

    if (event->time >= session->started_at)
        session->stream->take(session->stream, event);
    else
        pass_at_start(session, event);
}

static bool prepare_child(struct session *session)
{
    const struct capture_options *options = session->options;

    return child_prepare(&session->child,
                         &(struct child_options){options->command, options->user, options->output_to_stderr,
                                                 session->backend->child_variables});
}

/* Also says what is wrong with the patterns of --probe, now that the first processes are probed. */
static bool preattach(struct session *session)
{
    const struct capture_options *options = session->options;
    struct files *files = &session->targets.files;
    bool is_open_ended = targets_are_open_ended(&session->targets);

    if (options->command || (session->backend->attach && is_open_ended))
        session->preattached = preattach_libraries(files, options->command, session->child.pid);
    if (options->command && files->has_failed)
        return false;
    preattach_paths(files, session->child.pid, &options->pids);
    return probe_patterns_check(&files->patterns, options->pids.count && !is_open_ended) &&
           !files->patterns.attach_failed;
}

/* Takes over `backend`, which may be NULL. */
static struct session *open_with(const struct capture_options *options, struct backend *backend)
{
    struct session *session = allocate(sizeof(*session));

    *session = (struct session){.options = options,
                                .child = {.gate = -1, .ended = true},
                                .from_backend.take = take_from_backend,
                                .to_user.take = pass_to_user,
                                .order = order_new(&session->to_user),
                                .backend = backend};
    bool opened = session->backend && (!options->command || prepare_child(session));
    raise_descriptor_limit();
    opened = opened && targets_open(&session->targets, options, session->backend,
                                    order_stream(session->order), session->child.pid);
    if (opened && preattach(session))
        return session;
    session_close(session);
    return NULL;
}

/*
 * Uprobes go live some time after a library is loaded. The agent learns of it at once.
 * But a command such as sudo or `env -i` drops the agent, so the interpreter has to be the command itself.
 */
static bool would_miss_import(const struct session *session)
{
    const struct capture_options *options = session->options;

    return options->backend == BACKEND_AUTO && session->backend->attach && !options->probes.count &&
           !options->no_return_probes && options->command && is_python_program(options->command[0]) &&
           !roles_runtime(session->preattached);
}

struct session *session_open(const struct capture_options *options)
{
    struct rlimit descriptors;

    getrlimit(RLIMIT_NOFILE, &descriptors);

    struct session *session = open_with(options, backend_open(options));
    struct backend *agent = session && would_miss_import(session) ? agent_backend_open(options) : NULL;
    if (!agent)
        return session;
    agent->why = "uprobes could miss the first tasks after an import";
    session_close(session);
    /* The command must not inherit the limit that we have raised. */
    setrlimit(RLIMIT_NOFILE, &descriptors);
    return open_with(options, agent);
}

static char *put_field(char *to, const char *end, const char *text)
{
    to = mempcpy(to, text, strnlen(text, end - to - 1));
    *to = '\0';
    return to + 1;
}

static void describe_command(const struct capture_options *options, char *text, size_t size)
{
    char *to = text;

    *text = '\0';
    if (options->pids.count > 0)
        proc_command_line(options->pids.items[0], text, size);
    for (char **word = options->command; word && *word && to < text + size - 1; word++) {
        if (to > text)
            to[-1] = ' ';
        to = put_field(to, text + size, *word);
    }
}

/* A command that was cut short would do something else, so one that does not fit is left out. */
static char *put_launch(char *to, const char *end, const struct capture_options *options)
{
    char *text = copy_text(options->user ? "--user" : "");

    if (options->user)
        append_shell_word(&text, options->user);
    text_append(&text, options->user ? " --" : "--");
    for (char **word = options->command; *word; word++)
        append_shell_word(&text, *word);
    if (strlen(text) < (size_t)MIN(end - to, NAME_LENGTH_LIMIT))
        to = put_field(to, end, text);
    free(text);
    return to;
}

static void send_start(struct session *session)
{
    char data[NOTE_DATA_LIMIT], command[NOTE_DATA_LIMIT / 2], *to = data;
    struct utsname system;

    uname(&system);
    describe_command(session->options, command, sizeof(command));
    to = put_field(to, data + sizeof(data), session->backend->name);
    to = put_field(to, data + sizeof(data), command);
    to = put_field(to, data + sizeof(data), system.nodename);
    if (session->options->command)
        to = put_launch(to, data + sizeof(data), session->options);
    session->started_at = session->drained_at = session->needed_at = monotonic_ns();
    stream_send(session->stream,
                &(struct event){.type = NOTE_START, .time = session->started_at, .value = {wall_clock_ns()}},
                data, to - data);
}

static bool is_traced(void *targets, pid_t pid)
{
    const struct process *process = table_get(&((struct targets *)targets)->processes, 0, pid);

    return process && process->entered;
}

static bool is_idle(const struct session *session)
{
    return table_count(&session->targets.processes) == 0;
}

bool session_start(struct session *session, struct stream *stream)
{
    session->board = board_new(is_traced, &session->targets);
    session->stream = board_watch(session->board, stream);
    send_start(session);
    board_poll(session->board, order_stream(session->order), session->started_at, is_idle(session));
    session->backend->enable(session->backend, true);
    if (!session->options->quiet)
        announce_start(&session->targets, session->preattached);
    return !session->options->command || child_run(&session->child);
}

static uint64_t drain_period(const struct session *session, uint64_t now)
{
    /* A new program's libraries get their uprobes only once we have read of them, and that does not wake us.
     */
    bool awaits_libraries =
        session->backend->attach && targets_are_open_ended(&session->targets) && !session->saves_wakeups;
    uint64_t period = awaits_libraries ? WATCH_PERIOD_NS : IDLE_PERIOD_NS;

    for_each_process(process, &session->targets) {
        bool eager = process->first_event_at
                         ? elapsed(process->first_event_at, now) < EAGER_AFTER_FIRST_EVENT_NS
                         : elapsed(process->runtime_found_at, now) < EAGER_UNTIL_FIRST_EVENT_NS;

        if (process->entered || process->first_event_at || process->thread_exited_at)
            period = MIN(period, process->entered && eager ? EAGER_PERIOD_NS : BUSY_PERIOD_NS);
    }
    return period;
}

void session_show_early(struct session *session, struct stream *stream)
{
    session->early = stream;
}

void session_allow_long_wait(struct session *session, uint64_t wait_ns)
{
    if (wait_ns && !session->long_wait_ns && !session->wakeup && targets_are_open_ended(&session->targets))
        session->wakeup = lifecycle_new_wakeup();
    session->long_wait_ns = wait_ns;
    session->saves_wakeups = true;
}

/*
 * Waking up is most of what an idle service costs. On a quiet machine it waits long, and the next program
 * that starts wakes it. While programs start, it keeps to its period, so as not to wake for each.
 */
static bool may_wait_long(struct session *session, uint64_t now)
{
    if (!is_idle(session) || session->targets.changes_lost)
        session->active_at = now;
    return session->wakeup && session->targets.lifecycle && session->long_wait_ns > IDLE_PERIOD_NS &&
           now - session->active_at > LONG_WAIT_AFTER_NS && !lifecycle_clear_wakeup(session->wakeup);
}

static void wait_for_work(struct session *session, struct pollfd *fds, size_t fd_count, uint64_t deadline)
{
    struct perf_events *lifecycle = session->targets.lifecycle;
    struct pollfd all[OWN_FDS + SESSION_POLL_LIMIT] = {
        {session->targets.files.changes, POLLIN, 0},
        {session->backend->wake_fd, POLLIN, 0},
        {lifecycle ? perf_events_descriptor(lifecycle) : -1, POLLIN, 0},
        {-1, POLLIN, 0}};
    uint64_t now = monotonic_ns(), period = drain_period(session, now);

    assert(fd_count <= SESSION_POLL_LIMIT);
    if (may_wait_long(session, now)) {
        period = session->long_wait_ns;
        all[3].fd = perf_events_descriptor(session->wakeup);
    }

    uint64_t pause = elapsed(now, MIN(session->drained_at + period, deadline ? deadline : UINT64_MAX));
    for (size_t i = 0; i < fd_count; i++)
        all[OWN_FDS + i] = (struct pollfd){fds[i].fd, fds[i].events, 0};
    ppoll(all, OWN_FDS + fd_count, &(struct timespec){pause / NS_PER_S, pause % NS_PER_S}, NULL);
    for (size_t i = 0; i < fd_count; i++) {
        fds[i].revents = all[OWN_FDS + i].revents;
        if (fds[i].revents)
            session->active_at = monotonic_ns();
    }
    if (all[0].revents)
        files_tidy(&session->targets.files);
}

static void drain(struct session *session)
{
    targets_update(&session->targets);
    probe_patterns_check(&session->targets.files.patterns, false);
    session->drained_at = session->complete_until = monotonic_ns();
    session->backend->drain(session->backend, &session->from_backend);
    targets_remove_ended(&session->targets);
}

void session_step(struct session *session, struct pollfd *fds, size_t fd_count, uint64_t deadline)
{
    wait_for_work(session, fds, fd_count, deadline);
    drain(session);
    board_poll(session->board, order_stream(session->order), session->drained_at, is_idle(session));

    uint64_t watermark = elapsed(LEAST_DELAY_NS, session->complete_until);
    if (watermark > session->started_at && watermark >= session->watermark + BUSY_PERIOD_NS / 2) {
        order_tick(session->order, watermark);
        session->watermark = watermark;
    }
}

bool session_is_over(struct session *session)
{
    const struct capture_options *options = session->options;
    bool goes_on = targets_are_open_ended(&session->targets) || !child_has_ended(&session->child);

    array_for_each(pid, &options->pids)
        goes_on |= targets_has_chosen(&session->targets, *pid);
    for_each_process(process, &session->targets)
        goes_on |= process->entered;
    if (goes_on)
        session->needed_at = session->drained_at;
    return !goes_on &&
           (session->targets.chosen_count == 0 || session->drained_at - session->needed_at > ORPHAN_GRACE_NS);
}

struct child *session_child(struct session *session)
{
    return session->options->command ? &session->child : NULL;
}

void session_stop(struct session *session, const char *reason)
{
    /* Finishing takes time, which must not count towards the tasks in flight. */
    uint64_t stopped_at = monotonic_ns();

    session->backend->enable(session->backend, false);
    session->targets.announces = false;
    targets_drain_switches(&session->targets);
    probe_patterns_check(&session->targets.files.patterns, true);
    session->backend->drain(session->backend, &session->from_backend);
    order_release(session->order, UINT64_MAX);
    /* Events come until the probes are off. The order moves the end after them, as saved events need. */
    stream_note(order_stream(session->order), reason, .type = NOTE_END, .time = stopped_at,
                .value = {order_late_count(session->order)});
    order_release(session->order, UINT64_MAX);
}

bool session_saw_calls(const struct session *session)
{
    return session->targets.seen.active;
}

void session_explain_no_tasks(const struct session *session)
{
    no_tasks_explain(&session->targets.seen, session->options, targets_inject(&session->targets));
}

void session_close(struct session *session)
{
    if (!session)
        return;
    child_cancel(&session->child);
    if (session->targets.options)
        targets_close(&session->targets);
    if (session->backend)
        session->backend->free(session->backend);
    perf_events_free(session->wakeup);
    board_free(session->board);
    order_free(session->order);
    free(session);
}
