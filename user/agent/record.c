#include "agent/hooks.h"
#include "agent/ring_writer.h"
#include "agent/system.h"
#include "agent/thread.h"

#define WORD_SIZE sizeof(uint64_t)
#define DATA_WORDS (EVENT_DATA_LIMIT / WORD_SIZE)

static inline uint64_t source_of(const struct hooked_call *call, const struct operand *operand)
{
    int index = operand->number - 1;

    if (operand->kind == OPERAND_ARGUMENT)
        return index < ARGUMENT_REGISTERS ? call->registers[index] : call->stack[index - ARGUMENT_REGISTERS];
    if (operand->kind == OPERAND_RESULT)
        return call->registers[RESULT_REGISTER];
    if (operand->kind == OPERAND_SAVED)
        return call->saved[index];
    if (operand->kind == OPERAND_RETURN_ADDRESS)
        return call->stack[-1];
    /* A member's offset comes from the library's code, so the tracer fills it in. */
    return operand->kind == OPERAND_ADDRESS ? SHARED_LOAD(&call->hook->function) : 0;
}

static inline uint64_t fetch(struct agent_thread *thread, const struct hooked_call *call,
                             const struct operand *operand)
{
    if (operand->kind == OPERAND_NONE)
        return 0;

    uint64_t word = source_of(call, operand);
    for (size_t i = 0; i < operand->loads && word; i++)
        word = thread_peek_word(thread, word, operand->offset[i]);
    return operand->is_int ? (uint32_t)word : word;
}

static uint64_t *data_words(union event_buffer *buffer)
{
    return buffer->words + EVENT_WORDS(0);
}

/* By aligned words, since the text may end where its page does. */
static void send_text(struct agent_thread *thread, union event_buffer *buffer, uint64_t address,
                      uint32_t wanted_by)
{
    uint64_t words[DATA_WORDS + 1];
    const char *text = (const char *)words + address % WORD_SIZE;
    bool ended = false;

    thread_peek(thread, words, address - address % WORD_SIZE, 0, COUNT_OF(words));
    for (size_t i = 0; i < EVENT_DATA_LIMIT; i++) {
        ended |= !text[i] || i == EVENT_DATA_LIMIT - 1;
        ((char *)data_words(buffer))[i] = ended ? '\0' : text[i];
    }
    ring_writer_send(buffer, wanted_by);
}

static void send_records(struct agent_thread *thread, union event_buffer *buffer,
                         const struct event_spec *spec, uint64_t address, uint32_t wanted_by)
{
    const int64_t total = (int32_t)buffer->event.value[0];
    uint32_t length = 0;

    for (int64_t at = 0; total - at >= spec->data_size; at += spec->data_size + (int64_t)length) {
        if (!thread_peek(thread, data_words(buffer), address + at, 0, howmany(spec->data_size, WORD_SIZE)))
            return;
        if (spec->length_offset)
            __builtin_memcpy(&length, buffer->event.data + spec->length_offset, sizeof(length));
        ring_writer_send(buffer, wanted_by);
    }
}

static void send_with_data(struct agent_thread *thread, union event_buffer *buffer,
                           const struct event_spec *spec, uint64_t address, uint32_t wanted_by)
{
    switch (spec->data_kind) {
    case DATA_TEXT:
        send_text(thread, buffer, address, wanted_by);
        break;
    case DATA_RECORDS:
        send_records(thread, buffer, spec, address, wanted_by);
        break;
    default:
        thread_peek(thread, data_words(buffer), address, 0, howmany(buffer->event.data_size, WORD_SIZE));
        ring_writer_send(buffer, wanted_by);
    }
}

void record_saves(struct hooked_call *call)
{
    const struct operand *operand = call->hook->row->spec.before.save;

    /* Only a load needs to know the thread, and the time. */
    for (size_t i = 0; i < SAVED_VALUES && operand[i].kind != OPERAND_NONE; i++)
        call->saved[i] = fetch(operand[i].loads ? thread_at(clock_now()) : NULL, call, &operand[i]);
}

static size_t data_size_of(const struct event_spec *spec)
{
    return spec->data_kind == DATA_TEXT || spec->data_kind == DATA_OBJECT ? EVENT_DATA_LIMIT
                                                                          : spec->data_size;
}

void record_event(const struct hooked_call *call, const struct event_spec *spec, int type)
{
    union event_buffer buffer;
    struct event *event = &buffer.event;
    uint32_t wanted_by = SHARED_LOAD(&call->hook->wanted_by);

    event->type = type;
    event->data_size = data_size_of(spec);
    event->lost = 0;
    event->entry_sp = call->entry_sp;
    event->time = clock_now();

    struct agent_thread *thread = thread_at(event->time);
    event->pid = 0; /* the tracer knows whose ring it is */
    event->tid = thread->tid;
    __builtin_memcpy(event->thread_name, thread->name, EVENT_NAME_SIZE);
#pragma GCC unroll 5
    for (size_t i = 0; i < EVENT_VALUES; i++)
        event->value[i] = fetch(thread, call, &spec->value[i]);
    if (spec->data_kind == DATA_NONE)
        ring_writer_send(&buffer, wanted_by);
    else
        send_with_data(thread, &buffer, spec, fetch(thread, call, &spec->data), wanted_by);
}
