/* A ring as a hostile program might leave it. The input gives the counters, then the words; see fill(). */
#include <stdlib.h>
#include <string.h>

#include "capture/agent/ring.h"
#include "lib/base/units.h"

#define CAPACITY (RING_SIZE_LEAST / sizeof(uint64_t))
#define PID 7

struct counters {
    uint64_t tail, lost;
    uint16_t lengths[3];
};

static void check(struct stream *stream, const struct event *event)
{
    static uint8_t copy[sizeof(union event_buffer)];

    (void)stream;
    if (event->pid != PID || event->lost || event->data_size > EVENT_DATA_LIMIT ||
        event->time > monotonic_ns() || (event_is_note(event) && event->type != NOTE_LOSS))
        abort();
    memcpy(copy, event, event_size(event));
}

/* A word of all ones stands for the right stamp, which no fuzzer would guess. */
static void fill(uint64_t *words, uint64_t position, const uint8_t *data, size_t size)
{
    for (size_t at = 0; at + sizeof(*words) <= size; at += sizeof(*words), position++) {
        uint64_t word;

        memcpy(&word, data + at, sizeof(word));
        words[position % CAPACITY] = word == UINT64_MAX ? ring_stamp(position) : word;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct counters counters;

    if (size < sizeof(counters))
        return 0;
    memcpy(&counters, data, sizeof(counters));

    uint64_t *words = calloc(CAPACITY, sizeof(*words));
    struct channel_ring ring = {.head = counters.tail};
    struct ring_reader reader = {&ring, words, CAPACITY, .pid = PID};

    ring_skip_all(&reader);
    fill(words, counters.tail, data + sizeof(counters), size - sizeof(counters));
    ring.lost = counters.lost;
    for (size_t i = 0; i < COUNT_OF(counters.lengths); i++) {
        ring.head += (int16_t)counters.lengths[i];
        ring_read(&reader, i == COUNT_OF(counters.lengths) - 1, &(struct stream){check});
    }
    if (ring.tail != ring.head)
        abort();
    free(words);
    return 0;
}
