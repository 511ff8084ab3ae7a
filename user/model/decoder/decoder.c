#include "model/decoder/decoder.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/names.h"
#include "model/decoder/state.h"
#include "model/hotspot.h"

#define PROCESS_LIMIT 8192
/* For each process; beyond these, all are forgotten and learned again. */
#define THREAD_LIMIT 4096
#define NAME_LIMIT 16384
#define THREAD_IDLE_NS (120 * NS_PER_S)
/* No exit is noted for a process outside our pid namespace. */
#define FOREIGN_IDLE_NS (60 * NS_PER_S)

#define call_sources(hook, ...) \
    for_each_source(source)     \
    ((*source)->hook ? (*source)->hook(__VA_ARGS__) : (void)0)
#define allocate_states(owner, size) \
    for_each_source(source)          \
    (owner)->states[source - sources] = (*source)->size ? allocate((*source)->size) : NULL

static void free_states(void **states)
{
    for_each_source(source)
        free(states[source - sources]);
}

static void free_thread(void *value)
{
    struct live_thread *thread = value;

    free_states(thread->states);
    free(thread->calls.items);
    free(thread);
}

static void send_name(const struct live_process *process, uint32_t tid, const char *text)
{
    if (text && text[0])
        sink_send(process->decoder->sink, ITEM_NAME, .naming = &(struct naming){process->pid, tid, text});
}

/* Some kernels, such as 6.1, leave old bytes after the end of the name. */
static bool has_new_name(const struct live_thread *thread, const struct event *event)
{
    uint64_t known[2], given[2];

    memcpy(known, thread->name, sizeof(known));
    memcpy(given, event->thread_name, sizeof(given));
    return (known[0] != given[0] || known[1] != given[1]) &&
           strncmp(thread->name, event->thread_name, EVENT_NAME_SIZE - 1) != 0;
}

/* The event's thread. Sends its name, and the process's, when they are new. */
static struct live_thread *get_thread(struct live_process *process, const struct event *event)
{
    struct live_thread *thread = table_get(&process->threads, 0, event->tid);

    if (!thread) {
        if (table_count(&process->threads) == THREAD_LIMIT)
            table_clear(&process->threads, free_thread);
        thread = allocate(sizeof(*thread));
        thread->tid = event->tid;
        allocate_states(thread, thread_state_size);
        table_put(&process->threads, 0, event->tid, thread);
    }
    if (!process->name) {
        process->name = name_from_bytes(event->thread_name, EVENT_NAME_SIZE);
        process->name_was_sent = false;
    }
    if (process->chosen && !process->name_was_sent) {
        send_name(process, 0, process->name);
        process->name_was_sent = true;
    }
    if (process->chosen && has_new_name(thread, event)) {
        memcpy(thread->name, event->thread_name, EVENT_NAME_SIZE - 1);
        send_name(process, thread->tid, thread->name);
    }
    process->seen_at = thread->seen_at = process->decoder->now;
    return thread;
}

void address_name_set(struct live_process *process, unsigned group, uint64_t address, const char *name)
{
    if (table_count(&process->names) >= NAME_LIMIT)
        table_clear(&process->names, NULL);
    table_put(&process->names, group, address, (void *)name);
}

static bool inherit_name(void *child, uint64_t group, uint64_t address, void *name)
{
    address_name_set(child, group, address, name);
    return false;
}

static inline struct live_process *find_process(struct decoder *decoder, uint32_t pid)
{
    if (!decoder->latest || decoder->latest->pid != pid)
        decoder->latest = table_get(&decoder->processes, 0, pid);
    return decoder->latest;
}

struct live_process *decoder_get_process(struct decoder *decoder, uint32_t pid, bool seen_from_start)
{
    struct live_process *process = find_process(decoder, pid);

    if (process || table_count(&decoder->processes) >= PROCESS_LIMIT)
        return process;
    process = allocate(sizeof(*process));
    *process = (struct live_process){.decoder = decoder, .pid = pid, .watched_since = decoder->now};
    allocate_states(process, process_state_size);
    call_sources(begin_process, process, seen_from_start);
    table_put(&decoder->processes, 0, pid, process);
    return process;
}

static void end_process(struct live_process *process, uint64_t time, bool has_exited)
{
    struct decoder *decoder = process->decoder;
    uint32_t unfinished = 0;

    process->has_exited = has_exited || decoder->all_have_exited;
    for_each_source(source)
        unfinished += (*source)->end_process ? (*source)->end_process(process, time) : 0;
    if (has_exited && process->chosen && process->seen_at)
        sink_send(decoder->sink, ITEM_EXIT,
                  .exit = &(struct process_exit){decoder->now, process->pid, unfinished});
    thread_states_forget(&decoder->thread_states, process->pid);
    table_clear(&process->threads, free_thread);
    table_clear(&process->names, NULL);
    free_states(process->states);
    free(process);
    decoder->latest = NULL;
}

static void end_with_capture(void *process)
{
    end_process(process, ((struct live_process *)process)->decoder->now, false);
}

static void take_exit(struct decoder *decoder, const struct event *event)
{
    struct live_process *process = table_remove(&decoder->processes, 0, event->pid);

    if (!process)
        return;

    int64_t last_task_id = process->last_task_id;
    /* Exiting takes time, and so does noticing it. Neither is the time of a task. */
    end_process(process, clamp(event->value[1] ?: decoder->now, process->seen_at, decoder->now), true);
    if (event->value[0] && last_task_id && (process = decoder_get_process(decoder, event->pid, true)))
        process->last_task_id = last_task_id;
}

static void take_process(struct decoder *decoder, const struct event *event)
{
    struct live_process *parent = event->value[2] ? find_process(decoder, event->value[2]) : NULL;
    struct live_process *process = decoder_get_process(decoder, event->pid, event->value[1]);
    const char *name = event_text(event) || !parent ? event_text(event) : parent->name;

    if (!process)
        return;
    process->chosen |= event->value[0] != 0;
    if (name && name != process->name) {
        process->name = name;
        process->name_was_sent = false;
    }
    if (parent && parent != process)
        table_sweep(&parent->names, inherit_name, process);
}

static bool note_gap_in_thread(void *context, uint64_t group, uint64_t tid, void *thread)
{
    (void)context, (void)group, (void)tid;
    array_for_each(call, &((struct live_thread *)thread)->calls)
        call->before_loss = true;
    return false;
}

static void tell_sources_of_gap(struct live_process *process)
{
    process->watched_since = MAX(process->decoder->now, process->attached_at);
    call_sources(note_gap, process);
}

static bool note_gap(void *context, uint64_t group, uint64_t pid, void *value)
{
    struct live_process *process = value;

    (void)context, (void)group, (void)pid;
    table_sweep(&process->threads, note_gap_in_thread, NULL);
    tell_sources_of_gap(process);
    return false;
}

static void take_loss(struct decoder *decoder, uint64_t events, uint64_t processes)
{
    decoder->lost_events += events;
    sink_send(decoder->sink, ITEM_LOSS, .loss = &(struct loss){decoder->now, events, processes});
    if (events || !processes)
        table_sweep(&decoder->processes, note_gap, NULL);
}

static bool free_if_idle(void *now, uint64_t group, uint64_t tid, void *value)
{
    struct live_thread *thread = value;
    bool idle = thread->calls.count == 0 && elapsed(thread->seen_at, *(uint64_t *)now) > THREAD_IDLE_NS;

    (void)group, (void)tid;
    if (idle)
        free_thread(thread);
    return idle;
}

static bool tick_process(void *context, uint64_t group, uint64_t pid, void *value)
{
    struct live_process *process = value;
    uint64_t now = process->decoder->now;
    bool expires = *(bool *)context;

    (void)group;
    if (expires && (pid & FOREIGN_PID) && elapsed(process->seen_at, now) > FOREIGN_IDLE_NS) {
        end_process(process, process->seen_at, true);
        return true;
    }
    call_sources(tick_process, process, expires);
    if (expires)
        table_sweep(&process->threads, free_if_idle, &now);
    return false;
}

static void take_tick(struct decoder *decoder)
{
    bool expires = decoder->now - decoder->swept_at >= NS_PER_S;

    call_sources(tick, decoder);
    table_sweep(&decoder->processes, tick_process, &expires);
    decoder->swept_at = expires ? decoder->now : decoder->swept_at;
    sink_send(decoder->sink, ITEM_TICK, .tick = decoder->now);
}

static const char *next_field(const struct event *event, size_t *offset)
{
    const char *field = (const char *)event->data + *offset;
    size_t length = strnlen(field, event->data_size - *offset);

    *offset = MIN(*offset + length + 1, event->data_size);
    return length > 0 ? name_from_bytes(field, length) : NULL;
}

static void take_start(struct decoder *decoder, const struct event *event)
{
    struct capture_start start = {.time = decoder->now, .wall_clock_ns = event->value[0]};
    size_t offset = 0;

    start.backend = next_field(event, &offset);
    start.command = next_field(event, &offset);
    start.host = next_field(event, &offset);
    start.launch = next_field(event, &offset);
    decoder->sees_all_processes = !start.backend || strcmp(start.backend, "agent") != 0;
    sink_send(decoder->sink, ITEM_START, .start = &start);
}

static void take_end(struct decoder *decoder, const struct event *event)
{
    decoder->all_have_exited = event_text(event) && strcmp(event_text(event), "exit") == 0;
    table_clear(&decoder->processes, end_with_capture);
    sink_send(decoder->sink, ITEM_END,
              .end = &(struct capture_end){decoder->now, decoder->tasks, decoder->lost_events,
                                           event->value[0], event_text(event)});
}

static void take_process_note(struct decoder *decoder, const struct event *event)
{
    struct live_process *process = decoder_get_process(decoder, event->pid, false);

    if (!process)
        return;
    if (event->type == NOTE_ATTACHING)
        process->attached_at = MAX(process->attached_at, event->value[0]);
    if (event->type == NOTE_ADDRESS_NAME)
        address_name_set(process, NOTE_ADDRESS_NAME, event->value[0], event_text(event));
    else if (event->type == NOTE_GAP && event->value[0])
        tell_sources_of_gap(process);
    else
        note_gap(NULL, 0, event->pid, process);
}

static void take_general_note(struct decoder *decoder, const struct event *event)
{
    if (event->type == NOTE_START)
        take_start(decoder, event);
    else if (event->type == NOTE_END)
        take_end(decoder, event);
    else if (event->type == NOTE_TICK)
        take_tick(decoder);
    else if (event->type == NOTE_LOSS)
        take_loss(decoder, event->value[0], event->value[1]);
    else if (event->type == NOTE_PROCESS)
        take_process(decoder, event);
    else if (event->type == NOTE_EXIT)
        take_exit(decoder, event);
    else if (event->type == NOTE_GAP || event->type == NOTE_ATTACHING || event->type == NOTE_ADDRESS_NAME)
        take_process_note(decoder, event);
    else if (event->type == NOTE_HOTSPOT)
        hotspot_take_note(event, decoder->sink);
    else if (event->type == NOTE_SENSOR && event_text(event))
        sink_send(decoder->sink, ITEM_COUNTER,
                  .counter = &(struct counter){COUNTER_BOARD, 0, event_text(event), decoder->now,
                                               (int64_t)event->value[0]});
}

static void take(struct stream *stream, const struct event *event)
{
    struct decoder *decoder = CONTAINER_OF(stream, struct decoder, stream);
    const struct source *const *owner = source_of_event(event);
    struct live_process *process;

    if (!owner && (!event_is_note(event) || event->type >= NOTE_TYPE_END)) {
        if (decoder->unknown_events++ == 0)
            say("skipping events of type %u, which this version does not know. A later version may have "
                "saved them.",
                event->type);
        return;
    }
    decoder->now = MAX(decoder->now, event->time);
    if (decoder->thread_states.processes.entries || event_is_note(event))
        thread_states_take(&decoder->thread_states, event, decoder->sink);
    if (!owner)
        take_general_note(decoder, event);
    else if (event_is_note(event))
        (*owner)->take_note(decoder, event);
    else if ((process = find_process(decoder, event->pid) ?: decoder_get_process(decoder, event->pid, false)))
        (*owner)->take_event(process, get_thread(process, event), event);
}

struct decoder *decoder_new(struct sink *sink)
{
    struct decoder *decoder = allocate(sizeof(*decoder));

    decoder->stream.take = take;
    decoder->sink = sink;
    decoder->now = 1; /* a time of 0 means "not seen" */
    allocate_states(decoder, decoder_state_size);
    return decoder;
}

static void ignore_item(struct sink *sink, const struct item *item)
{
    (void)sink, (void)item;
}

void decoder_free(struct decoder *decoder)
{
    static struct sink nowhere = {ignore_item};

    if (!decoder)
        return;
    decoder->sink = &nowhere;
    table_clear(&decoder->processes, end_with_capture);
    thread_states_clear(&decoder->thread_states);
    call_sources(end_decoder, decoder);
    free_states(decoder->states);
    free(decoder);
}

struct stream *decoder_stream(struct decoder *decoder)
{
    return &decoder->stream;
}

static bool show_live(void *sink, uint64_t group, uint64_t pid, void *process)
{
    (void)group, (void)pid;
    call_sources(show_live, process, sink);
    return false;
}

void decoder_show_live_tasks(struct decoder *decoder, struct sink *sink)
{
    table_sweep(&decoder->processes, show_live, sink);
}
