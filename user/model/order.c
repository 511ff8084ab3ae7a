#include "model/order.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"

/* Past this many places, moving a new event back costs more than sorting them all. */
#define INSERTION_LIMIT 32
#define SMALL_STORE_WORDS (32 << 10)
/* Several times the size of an event from a probe. */
#define SPARSE_WORDS_AN_EVENT 128

struct held {
    uint64_t time;
    size_t word; /* where the event is in `words` */
};

struct store {
    uint64_t *words;
    size_t used, capacity;
};

struct order {
    struct stream stream, *next;
    ARRAY(struct held) held;
    struct store store, spare;
    bool unsorted;
    uint64_t released, late;
    uint32_t lost;
};

static inline size_t store_add(struct store *store, const struct event *event)
{
    size_t word = store->used;

    store->used += howmany(event_size(event), sizeof(uint64_t));
    if (!store->words || store->used > store->capacity) {
        store->capacity = store->used * 2;
        store->words = reallocate(store->words, store->capacity, sizeof(uint64_t));
    }

    struct event *copy = (struct event *)(store->words + word);
    *copy = *event;
    if (event->data_size)
        memcpy(copy->data, event->data, event->data_size);
    return word;
}

static void hold(struct stream *stream, const struct event *event)
{
    struct order *order = CONTAINER_OF(stream, struct order, stream);
    struct held new = {MAX(event->time, order->released), store_add(&order->store, event)};
    struct held *place = array_append(&order->held);

    order->late += event->time < order->released && !event_is_note(event);
    for (int moves = 0; !order->unsorted && place > order->held.items && place[-1].time > new.time; place--) {
        place[0] = place[-1];
        order->unsorted = ++moves == INSERTION_LIMIT;
    }
    *place = new;
}

static size_t run_end(const struct held *items, size_t from, size_t count)
{
    while (from + 1 < count && items[from].time <= items[from + 1].time)
        from++;
    return MIN(from + 1, count);
}

/* Of equal times, the one that came first stays first. */
static void merge(struct held *to, const struct held *left, const struct held *middle, const struct held *end)
{
    const struct held *right = middle;

    while (left < middle || right < end)
        *to++ = right == end || (left < middle && left->time <= right->time) ? *left++ : *right++;
}

/* Each buffer's events are in order already, so merging them takes a few passes, where qsort takes 16. */
static void sort_held(struct order *order)
{
    size_t count = order->held.count;
    struct held *spare = reallocate(NULL, order->held.capacity, sizeof(*spare));

    for (struct held *items; run_end(items = order->held.items, 0, count) < count; spare = items) {
        for (size_t from = 0, middle, end; from < count; from = end) {
            middle = run_end(items, from, count);
            end = run_end(items, middle, count);
            merge(spare + from, items + from, items + middle, items + end);
        }
        order->held.items = spare;
    }
    free(spare);
}

static void pass_on(struct order *order, const struct held *held)
{
    struct event *event = (struct event *)(order->store.words + held->word);
    int32_t newly_lost = (int32_t)(event->lost - order->lost);

    event->time = held->time;
    if (event->lost != 0 && newly_lost > 0) {
        order->lost = event->lost;
        stream_note(order->next, NULL, .type = NOTE_LOSS, .time = event->time, .value = {newly_lost});
    }
    order->next->take(order->next, event);
}

/* Frees the memory that a backlog needed; otherwise a service would keep it for months. */
static void empty_store(struct store *store)
{
    if (store->capacity > SMALL_STORE_WORDS && store->used < store->capacity / 8) {
        store->capacity /= 2;
        store->words = reallocate(store->words, store->capacity, sizeof(uint64_t));
    }
    store->used = 0;
}

/* The rest are packed in the spare store and copied back, so that only one store grows with a backlog. */
static void pack_from(struct order *order, size_t first)
{
    size_t kept = 0;

    for (struct held *held = order->held.items + first; kept < order->held.count - first; held++) {
        size_t word = store_add(&order->spare, (struct event *)(order->store.words + held->word));

        order->held.items[kept++] = (struct held){held->time, word};
    }
    order->held.count = kept;
    empty_store(&order->store);
    order->store.used = order->spare.used;
    if (kept)
        memcpy(order->store.words, order->spare.words, order->spare.used * sizeof(uint64_t));
    empty_store(&order->spare);
}

/* The rest are usually the last that came, so one move will do. */
static void keep_from(struct order *order, size_t first)
{
    struct store *store = &order->store;
    struct held *items = order->held.items;
    size_t count = order->held.count - first, oldest = store->used;

    for (size_t i = 0; i < count; i++)
        oldest = MIN(oldest, items[first + i].word);

    size_t words = store->used - oldest;
    if (words > count * SPARSE_WORDS_AN_EVENT) {
        pack_from(order, first);
        return;
    }
    for (size_t i = 0; i < count; i++)
        items[i] = (struct held){items[first + i].time, items[first + i].word - oldest};
    order->held.count = count;
    memmove(store->words, store->words + oldest, words * sizeof(uint64_t));
    empty_store(store);
    store->used = words;
}

void order_release(struct order *order, uint64_t watermark)
{
    size_t count = 0;

    if (order->unsorted)
        sort_held(order);
    order->unsorted = false;
    for (; count < order->held.count && order->held.items[count].time <= watermark; count++) {
        order->released = order->held.items[count].time;
        pass_on(order, &order->held.items[count]);
    }
    if (count > 0)
        keep_from(order, count);
}

/* The tick is not held, since it is older than the held events and they would all be sorted again. */
void order_tick(struct order *order, uint64_t watermark)
{
    order_release(order, watermark);
    order->released = MAX(order->released, watermark);
    stream_note(order->next, NULL, .type = NOTE_TICK, .time = order->released);
}

struct order *order_new(struct stream *next)
{
    struct order *order = allocate(sizeof(*order));

    order->stream.take = hold;
    order->next = next;
    return order;
}

void order_free(struct order *order)
{
    if (!order)
        return;
    free(order->held.items);
    free(order->store.words);
    free(order->spare.words);
    free(order);
}

struct stream *order_stream(struct order *order)
{
    return &order->stream;
}

uint64_t order_late_count(const struct order *order)
{
    return order->late;
}
