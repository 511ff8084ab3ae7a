/* The marks that a program makes with bputraced.h or bputraced.py. */
#include "sources/marks/marks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent_rows.h"
#include "lib/base/text.h"
#include "lib/elf/hook_note.h"
#include "lib/system/proc.h"
#include "model/decoder/state.h"
#include "model/marks.h"
#include "model/stage.h"

#define THREAD_LIMIT 4096
#define LOOKUP_LIMIT 64
/* How many spans a thread may be in when we begin to watch it. We see only their ends. */
#define UNSEEN_BEGIN_LIMIT 8
/* The same for a process's frames, which may lie in queues. */
#define UNSEEN_FRAME_LIMIT 256
#define OPEN_FRAME_LIMIT 4096
#define UTF8_LONGEST 4

static const struct library_row libraries[] = {
    {.role = 1, .marker = "bputraced_hook_begin", .title = "marks", .is_optional = true},
};

/* clang-format off */
static const struct probe_row rows[] = {
    {1, "bputraced_hook_begin", ON_ENTRY, EVENT_MARK_BEGIN, .before = {.value = {ARG(1), ARG(2)}, TEXT(ARG(1))}},
    {1, "bputraced_hook_event", ON_ENTRY, EVENT_MARK_OTHER, .before = {.value = {ARG(1), ARG(2)}}},
};
/* clang-format on */

struct open_mark {
    const char *name;
    uint64_t begin, frame_id;
};

typedef ARRAY(struct open_mark) mark_stack;

struct process_marks {
    struct table stacks; /* by thread, while it is in a span */
    struct table names;  /* by their hash */
    struct table frames; /* by id, how many have begun and not ended */
    struct mark_problems problems;
    uint32_t gaps; /* a late attach is one too */
    uint32_t unseen_frames;
    bool begins_frames;
};

struct thread_marks {
    uint32_t gaps, unseen_begins;
};

/* A BPF program cannot read a page that the process has not touched yet, as with a string constant. */
static void look_up(const struct lookup *lookup)
{
    const struct event *event = lookup->event;
    unsigned *lookups = lookup->state;

    if (event->type != EVENT_MARK_BEGIN || !lookup->chosen || (event->data_size && event->data[0]) ||
        *lookups == LOOKUP_LIMIT || !lookup_is_first(lookup, NOTE_ADDRESS_NAME, event->value[0]))
        return;

    char name[EVENT_DATA_LIMIT] = "";
    ++*lookups;
    if (proc_read_memory(event->pid, name, sizeof(name) - 1, event->value[0]) > 0)
        lookup_send_name(lookup, NOTE_ADDRESS_NAME, event->value[0], false, name);
}

/* Counts what is wrong with the name. Removes half a character from the end of one that was cut. */
static void check_name(struct mark_problems *problems, char *name)
{
    size_t length = strlen(name), valid = 0;
    bool is_cut = length == EVENT_DATA_LIMIT - 1;

    for (size_t step; valid < length && (step = utf8_length(name + valid));)
        valid += step;
    problems->counts[MARK_TOO_LONG] += is_cut;
    if (is_cut && length - valid < UTF8_LONGEST)
        name[valid] = '\0';
    else
        problems->counts[MARK_NOT_UTF8] += valid < length;
}

/* The result lasts as long as the process. */
static const char *keep_name(struct process_marks *marks, const char *name)
{
    uint64_t hash = function_key(name, 0);
    char *kept = table_get(&marks->names, strlen(name), hash);

    if (!kept && table_count(&marks->names) < MARK_NAME_LIMIT)
        table_put(&marks->names, strlen(name), hash, kept = copy_text(name));
    marks->problems.counts[MARK_TOO_MANY_NAMES] += !kept;
    return kept ?: OTHER_MARKS;
}

static const char *name_of(struct live_process *process, const struct event *event)
{
    struct process_marks *marks = state_of(process, &marks_source);
    char name[EVENT_DATA_LIMIT] = "";

    memcpy(name, event->data, MIN(event->data_size, sizeof(name) - 1));
    if (!name[0])
        snprintf(name, sizeof(name), "%s", address_name(process, NOTE_ADDRESS_NAME, event->value[0]) ?: "");
    check_name(&marks->problems, name);
    marks->problems.counts[MARK_NAMELESS] += !name[0];
    return name[0] ? keep_name(marks, name) : NAMELESS_MARK;
}

static void free_stack(void *stack)
{
    free(((mark_stack *)stack)->items);
    free(stack);
}

static bool drop_unended(void *problems, uint64_t group, uint64_t tid, void *stack)
{
    (void)group, (void)tid;
    ((struct mark_problems *)problems)->counts[MARK_NEVER_ENDED] += ((mark_stack *)stack)->count;
    free_stack(stack);
    return true;
}

static void begin_span(struct live_process *process, const struct event *event)
{
    struct process_marks *marks = state_of(process, &marks_source);
    mark_stack *stack = table_get(&marks->stacks, 0, event->tid);

    if (!stack) {
        /* Threads that exit inside a span leave their stacks behind. */
        if (table_count(&marks->stacks) == THREAD_LIMIT)
            table_sweep(&marks->stacks, drop_unended, &marks->problems);
        table_put(&marks->stacks, 0, event->tid, stack = allocate(sizeof(*stack)));
    }
    if (stack->count == MARK_DEPTH_LIMIT) {
        memmove(stack->items, stack->items + 1, --stack->count * sizeof(*stack->items));
        marks->problems.counts[MARK_NEVER_ENDED]++;
    }

    uint64_t enclosing_id = stack->count ? stack->items[stack->count - 1].frame_id : 0;
    *array_append(stack) =
        (struct open_mark){name_of(process, event), process->decoder->now, event->value[1] ?: enclosing_id};
}

static void count_stray_end(struct process_marks *marks, struct thread_marks *thread)
{
    if (thread->gaps != marks->gaps)
        *thread = (struct thread_marks){marks->gaps, UNSEEN_BEGIN_LIMIT};
    if (thread->unseen_begins)
        thread->unseen_begins--;
    else
        marks->problems.counts[MARK_NEVER_BEGUN]++;
}

static void end_span(struct live_process *process, struct live_thread *thread)
{
    struct process_marks *marks = state_of(process, &marks_source);
    mark_stack *stack = table_get(&marks->stacks, 0, thread->tid);

    if (!stack) {
        count_stray_end(marks, state_of(thread, &marks_source));
        return;
    }

    const struct open_mark *mark = &stack->items[--stack->count];
    stage_send(process->decoder->sink, &(struct stage){STAGE_MARK,
                                                       mark->name,
                                                       {process->pid, thread->tid},
                                                       mark->begin,
                                                       process->decoder->now,
                                                       .has_key = mark->frame_id != 0,
                                                       .key = mark->frame_id});
    if (stack->count == 0)
        free_stack(table_remove(&marks->stacks, 0, thread->tid));
}

static void forget_frames(struct process_marks *marks)
{
    marks->unseen_frames = UNSEEN_FRAME_LIMIT;
    table_clear(&marks->frames, NULL);
}

/* A program may mark only the ends of its frames, or end those of another process. */
static void count_frame_mark(struct process_marks *marks, uint64_t id, bool is_begin)
{
    uintptr_t open = (uintptr_t)table_remove(&marks->frames, 0, id);

    /* Dropped frames never end. */
    if (table_count(&marks->frames) == OPEN_FRAME_LIMIT)
        forget_frames(marks);
    marks->begins_frames |= is_begin;
    if (is_begin || open > 1)
        table_put(&marks->frames, 0, id, (void *)(is_begin ? open + 1 : open - 1));
    else if (!open && marks->unseen_frames)
        marks->unseen_frames--;
    else if (!open && marks->begins_frames)
        marks->problems.counts[MARK_FRAME_NEVER_BEGUN]++;
}

static void send_frame_mark(struct live_process *process, const struct event *event, enum stage_role role,
                            const char *name)
{
    uint64_t now = process->decoder->now;

    count_frame_mark(state_of(process, &marks_source), event->value[1], role == STAGE_FRAME_BEGIN);
    stage_send(
        process->decoder->sink,
        &(struct stage){
            role, name, {process->pid, event->tid}, now, now, .has_key = true, .key = event->value[1]});
}

static void take_event(struct live_process *process, struct live_thread *thread, const struct event *event)
{
    if (!process->chosen)
        return;
    if (event->type == EVENT_MARK_BEGIN)
        begin_span(process, event);
    else if (event->value[0] == BPUTRACED_KIND_END)
        end_span(process, thread);
    else if (event->value[0] == BPUTRACED_KIND_FRAME_BEGIN)
        send_frame_mark(process, event, STAGE_FRAME_BEGIN, "frame begins");
    else if (event->value[0] == BPUTRACED_KIND_FRAME_END)
        send_frame_mark(process, event, STAGE_FRAME_END, "frame ends");
}

/* The next end that we see may belong to a span whose begin we missed. */
static void note_gap(struct live_process *process)
{
    struct process_marks *marks = state_of(process, &marks_source);

    marks->gaps++;
    table_clear(&marks->stacks, free_stack);
    forget_frames(marks);
}

static void begin_process(struct live_process *process, bool seen_from_start)
{
    if (!seen_from_start)
        note_gap(process);
}

static void tick_process(struct live_process *process, bool expires)
{
    struct process_marks *marks = state_of(process, &marks_source);

    if (expires)
        mark_problems_send(&marks->problems, process->decoder->sink, process->pid, process->decoder->now);
}

static uint32_t end_process(struct live_process *process, uint64_t time)
{
    struct process_marks *marks = state_of(process, &marks_source);

    if (process->has_exited)
        table_sweep(&marks->stacks, drop_unended, &marks->problems);
    mark_problems_send(&marks->problems, process->decoder->sink, process->pid, time);
    table_clear(&marks->stacks, free_stack);
    table_clear(&marks->names, free);
    table_clear(&marks->frames, NULL);
    return 0;
}

const struct source marks_source = {
    .probes =
        &(const struct probe_set){libraries, COUNT_OF(libraries), .rows = rows, .row_count = COUNT_OF(rows)},
    .look_up = look_up,
    .lookup_state_size = sizeof(unsigned),
    .types = {{EVENT_MARK_BEGIN, EVENT_MARK_OTHER}},
    .process_state_size = sizeof(struct process_marks),
    .thread_state_size = sizeof(struct thread_marks),
    .take_event = take_event,
    .begin_process = begin_process,
    .end_process = end_process,
    .note_gap = note_gap,
    .tick_process = tick_process,
};
