#include "model/decoder/decoder.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/names.h"
#include "sources/bpu/api.h"
#include "sources/bpu/calls.h"
#include "sources/bpu/dnn1/dnn1.h"
#include "sources/bpu/program.h"
#include "sources/bpu/publish.h"
#include "sources/bpu/tasks.h"
#include "sources/bpu/ucp/ucp.h"
#include "sources/bpu/works.h"

#define PROGRAM_LIMIT 8192
/* No exit is noted for a process outside our pid namespace. */
#define FOREIGN_IDLE_NS (60 * NS_PER_S)

static struct program *find_program(struct decoder *decoder, uint32_t pid)
{
    if (!decoder->latest || decoder->latest->pid != pid)
        decoder->latest = table_get(&decoder->programs, 0, pid);
    return decoder->latest;
}

static struct program *meet_program(struct decoder *decoder, uint32_t pid, bool from_start)
{
    struct program *program = find_program(decoder, pid);

    if (program || table_count(&decoder->programs) >= PROGRAM_LIMIT)
        return program;
    program = allocate(sizeof(*program));
    *program = (struct program){.decoder = decoder, .pid = pid, .watched_since = decoder->now};
    if (!from_start)
        program_suspect_unseen(program);
    table_put(&decoder->programs, 0, pid, program);
    return program;
}

static void end_program(struct program *program, uint64_t time, bool has_exited)
{
    struct decoder *decoder = program->decoder;
    uint32_t unfinished = tasks_end_all(program, time);

    if (has_exited && program->chosen && program->seen_at)
        sink_send(decoder->sink, ITEM_EXIT,
                  .exit = &(struct process_exit){decoder->now, program->pid, unfinished});
    thread_states_forget(&decoder->thread_states, program->pid);
    program_forget_all(program);
    dnn1_free(program->dnn1);
    ucp_free(program->ucp);
    free(program->tasks.items);
    free(program->running.items);
    free(program);
    decoder->latest = NULL;
}

static void end_with_capture(void *program)
{
    end_program(program, now_of(program), false);
}

static void take_exit(struct decoder *decoder, const struct event *event)
{
    struct program *program = table_remove(&decoder->programs, 0, event->pid);
    int64_t last_task_id = program ? program->last_task_id : 0;

    /* Exiting takes time, and so does noticing it. Neither is the time of a task. */
    if (program)
        end_program(program,
                    event->value[1] ? clamp(event->value[1], program->seen_at, decoder->now) : decoder->now,
                    true);
    /* Its tasks are counted on across an exec. */
    if (event->value[0] && last_task_id && (program = meet_program(decoder, event->pid, true)))
        program->last_task_id = last_task_id;
}

static void take_process(struct decoder *decoder, const struct event *event)
{
    struct program *parent = event->value[2] ? find_program(decoder, event->value[2]) : NULL;
    struct program *program = meet_program(decoder, event->pid, event->value[1]);

    if (!program)
        return;
    program->chosen |= event->value[0] != 0;
    program_rename(program, event_text(event) || !parent ? event_text(event) : parent->name);
    if (parent && parent != program)
        program_inherit_names(program, parent);
}

static void note_gap(struct program *program)
{
    calls_note_loss(program);
    tasks_note_loss(program);
    program->watched_since = MAX(now_of(program), program->attached_at);
    if (program->dnn1)
        dnn1_note_loss(program->dnn1);
    if (program->ucp)
        ucp_note_loss(program->ucp);
}

static bool note_loss(void *context, uint64_t group, uint64_t pid, void *program)
{
    (void)context, (void)group, (void)pid;
    note_gap(program);
    return false;
}

static void take_loss(struct decoder *decoder, uint64_t events, uint64_t processes)
{
    decoder->lost_events += events;
    sink_send(decoder->sink, ITEM_LOSS, .loss = &(struct loss){decoder->now, events, processes});
    if (events || !processes)
        table_sweep(&decoder->programs, note_loss, NULL);
}

static bool tend_program(void *sweeps, uint64_t group, uint64_t pid, void *value)
{
    struct program *program = value;

    (void)group;
    if (*(bool *)sweeps && (pid & FOREIGN_PID) &&
        elapsed(program->seen_at, now_of(program)) > FOREIGN_IDLE_NS) {
        end_program(program, program->seen_at, true);
        return true;
    }
    if (*(bool *)sweeps) {
        tasks_expire(program);
        program_forget_idle_threads(program);
    }
    tasks_send_finished(program);
    return false;
}

static void take_tick(struct decoder *decoder)
{
    bool sweeps = decoder->now - decoder->swept_at >= NS_PER_S;

    works_settle(decoder, false);
    table_sweep(&decoder->programs, tend_program, &sweeps);
    decoder->swept_at = sweeps ? decoder->now : decoder->swept_at;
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
    decoder->sees_all_processes = !start.backend || strcmp(start.backend, "agent") != 0;
    sink_send(decoder->sink, ITEM_START, .start = &start);
}

static void take_end(struct decoder *decoder, const struct event *event)
{
    table_clear(&decoder->programs, end_with_capture);
    sink_send(decoder->sink, ITEM_END,
              .end = &(struct capture_end){decoder->now, decoder->tasks, decoder->lost_events,
                                           event->value[0], event_text(event)});
}

static void take_process_note(struct decoder *decoder, const struct event *event)
{
    struct program *program = meet_program(decoder, event->pid, false);

    if (!program)
        return;
    if (event->type == NOTE_ATTACHING)
        program->attached_at = MAX(program->attached_at, event->value[0]);
    if (event->type == NOTE_GAP || event->type == NOTE_ATTACHING)
        note_gap(program);
    else if (event->type == NOTE_MODEL_NAME)
        program_name_model(program, event->value[0], event_text(event), event->value[1]);
    else
        program_name_address(program, event->value[0], event_text(event));
}

static void take_note(struct decoder *decoder, const struct event *event)
{
    if (event->type == NOTE_START)
        take_start(decoder, event);
    else if (event->type == NOTE_END)
        take_end(decoder, event);
    else if (event->type == NOTE_TICK)
        take_tick(decoder);
    else if (event->type == NOTE_LOSS)
        take_loss(decoder, event->value[0], event->value[1]);
    else if (event->type == NOTE_CORES_UNSURE)
        decoder->cores_unsure_until = decoder->now + event->value[0];
    else if (event->type == NOTE_PROCESS)
        take_process(decoder, event);
    else if (event->type == NOTE_EXIT)
        take_exit(decoder, event);
    else if (event->type == NOTE_GAP || event->type == NOTE_ATTACHING || event->type == NOTE_MODEL_NAME ||
             event->type == NOTE_ADDRESS_NAME)
        take_process_note(decoder, event);
    else if (event->type == NOTE_SENSOR && event_text(event))
        sink_send(decoder->sink, ITEM_COUNTER,
                  .counter = &(struct counter){COUNTER_BOARD, 0, event_text(event), decoder->now,
                                               (int64_t)event->value[0]});
}

static void take_probe_event(struct program *program, const struct event *event)
{
    struct thread *thread = program_thread(program, event);
    int type = event->type & ~EVENT_RETURN;

    if (!program->name)
        program_rename(program, name_from_bytes(event->thread_name, EVENT_NAME_SIZE));
    if (now_of(program) < program->attached_at && type != EVENT_MODEL_HANDLE && type != EVENT_PROBE)
        return;
    if (type == EVENT_MODEL_LOAD && program->ucp)
        ucp_note_model_load(program->ucp);
    if (type < EVENT_INFER)
        api_take(program, thread, event);
    else if (type < EVENT_UCP_BUILD)
        dnn1_take(program, thread, event);
    else
        ucp_take(program, thread, event);
    tasks_send_finished(program);
}

/* Saved events of a later version may hold others. */
static bool is_known_type(unsigned type)
{
    unsigned call = type & ~EVENT_RETURN;

    return (call >= EVENT_MODEL_LOAD && call <= EVENT_TIMED_CALL) ||
           (call >= EVENT_INFER && call <= EVENT_DRIVER_READ) ||
           (call >= EVENT_UCP_BUILD && call <= EVENT_UCP_RELEASE) ||
           (type >= NOTE_START && type < NOTE_TYPE_END);
}

static void take(struct stream *stream, const struct event *event)
{
    struct decoder *decoder = CONTAINER_OF(stream, struct decoder, stream);
    struct program *program;

    if (!is_known_type(event->type)) {
        if (decoder->unknown_events++ == 0)
            say("skipping events of type %u, which this version does not know. A later version may have "
                "saved them.",
                event->type);
        return;
    }
    decoder->now = MAX(decoder->now, event->time);
    thread_states_take(&decoder->thread_states, event, decoder->sink);
    if (event_is_note(event))
        take_note(decoder, event);
    else if ((program = meet_program(decoder, event->pid, false)))
        take_probe_event(program, event);
}

struct decoder *decoder_new(struct sink *sink)
{
    struct decoder *decoder = allocate(sizeof(*decoder));

    decoder->stream.take = take;
    decoder->sink = sink;
    decoder->now = 1; /* a time of 0 means "not seen" */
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
    table_clear(&decoder->programs, end_with_capture);
    thread_states_clear(&decoder->thread_states);
    free(decoder->ended.items);
    free(decoder->unread_fcs.items);
    free(decoder->steps.items);
    free(decoder);
}

struct stream *decoder_stream(struct decoder *decoder)
{
    return &decoder->stream;
}

static bool show_tasks(void *sink, uint64_t group, uint64_t pid, void *value)
{
    struct program *program = value;

    (void)group, (void)pid;
    array_for_each(task, &program->tasks)
        publish_snapshot(program, *task, sink);
    return false;
}

void decoder_show_live_tasks(struct decoder *decoder, struct sink *sink)
{
    table_sweep(&decoder->programs, show_tasks, sink);
}
