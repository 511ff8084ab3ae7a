#include "agent/record.h"

#include "agent/clock.h"
#include "agent/outlet.h"
#include "agent/system.h"
#include "agent/thread.h"

#define WORD_SIZE sizeof(uint64_t)
#define DATA_WORDS (EVENT_DATA_LIMIT / WORD_SIZE)

static inline uint64_t source_of(const struct call *call, const struct wanted *wanted)
{
    int index = wanted->number - 1;

    if (wanted->source == WANT_ARGUMENT)
        return index < ARGUMENT_REGISTERS ? call->registers[index] : call->stack[index - ARGUMENT_REGISTERS];
    if (wanted->source == WANT_RESULT)
        return call->registers[RESULT_REGISTER];
    if (wanted->source == WANT_SAVED)
        return call->saved[index];
    /* The task's offset comes from the library's code, so the tracer fills it in. */
    return wanted->source == WANT_ADDRESS ? call->target : 0;
}

static inline uint64_t fetch(struct thread *thread, const struct call *call, const struct wanted *wanted)
{
    if (wanted->source == WANT_NOTHING)
        return 0;

    uint64_t word = source_of(call, wanted);
    for (size_t i = 0; i < wanted->loads && word; i++)
        thread_peek(thread, &word, word, wanted->offset[i], 1);
    return wanted->is_int ? (uint32_t)word : word;
}

static uint64_t *data_words(union event_buffer *buffer)
{
    return buffer->words + EVENT_WORDS(0);
}

/* By aligned words, since the text may end where its page does. */
static void send_text(struct thread *thread, union event_buffer *buffer, uint64_t address)
{
    uint64_t words[DATA_WORDS + 1];
    const char *text = (const char *)words + address % WORD_SIZE;
    bool ended = false;

    thread_peek(thread, words, address - address % WORD_SIZE, 0, COUNT_OF(words));
    for (size_t i = 0; i < EVENT_DATA_LIMIT; i++) {
        ended |= !text[i] || i == EVENT_DATA_LIMIT - 1;
        ((char *)data_words(buffer))[i] = ended ? '\0' : text[i];
    }
    outlet_send(buffer);
}

static void send_records(struct thread *thread, union event_buffer *buffer, uint64_t address, bool written)
{
    const int64_t record_size = sizeof(struct driver_record), total = (int32_t)buffer->event.value[0];
    union {
        struct driver_record record;
        uint64_t words[sizeof(struct driver_record) / WORD_SIZE];
    } *data = (void *)data_words(buffer);

    for (int64_t at = 0; total - at >= record_size; at += record_size + (written ? data->record.length : 0)) {
        if (!thread_peek(thread, data->words, address + at, 0, COUNT_OF(data->words)))
            return;
        outlet_send(buffer);
    }
}

static void send_with_data(struct thread *thread, union event_buffer *buffer, const struct wants *wants,
                           uint64_t address)
{
    switch (wants->data_kind) {
    case DATA_TEXT:
        send_text(thread, buffer, address);
        break;
    case DATA_WRITTEN_RECORDS:
    case DATA_READ_RECORDS:
        send_records(thread, buffer, address, wants->data_kind == DATA_WRITTEN_RECORDS);
        break;
    default:
        thread_peek(thread, data_words(buffer), address, 0, howmany(buffer->event.data_size, WORD_SIZE));
        outlet_send(buffer);
    }
}

void record_saves(struct call *call)
{
    const struct wanted *wanted = call->row->before.save;

    /* Only a load needs to know the thread, and the time. */
    for (size_t i = 0; i < SAVED_VALUES && wanted[i].source != WANT_NOTHING; i++)
        call->saved[i] = fetch(wanted[i].loads ? thread_at(clock_now()) : NULL, call, &wanted[i]);
}

static size_t data_size_of(const struct wants *wants)
{
    if (wants->data_kind == DATA_WRITTEN_RECORDS || wants->data_kind == DATA_READ_RECORDS)
        return sizeof(struct driver_record);
    return wants->data_kind == DATA_TEXT || wants->data_kind == DATA_OBJECT ? EVENT_DATA_LIMIT
                                                                            : wants->data_size;
}

void record_event(const struct call *call, const struct wants *wants, int type)
{
    union event_buffer buffer;
    struct event *event = &buffer.event;

    event->type = type;
    event->data_size = data_size_of(wants);
    event->lost = 0;
    event->frame = (uintptr_t)call->stack;
    event->time = clock_now();

    struct thread *thread = thread_at(event->time);
    event->pid = 0; /* the tracer knows whose ring it is */
    event->tid = thread->tid;
    __builtin_memcpy(event->thread_name, thread->name, EVENT_NAME_SIZE);
#pragma GCC unroll 5
    for (size_t i = 0; i < EVENT_VALUES; i++)
        event->value[i] = fetch(thread, call, &wants->value[i]);
    if (wants->data_kind == DATA_NONE)
        outlet_send(&buffer);
    else
        send_with_data(thread, &buffer, wants, fetch(thread, call, &wants->data));
}
