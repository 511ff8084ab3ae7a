/*
 * A record is a struct taken as 64-bit words. Only the words that differ from the block's last record of
 * that kind are stored, as differences, so a task takes a fifth of its size. Each block stands alone.
 */
#include "app/service/ring.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "lib/base/memory.h"

#define BLOCK_SIZE (32 << 10)
#define WORDS(type) (sizeof(type) / sizeof(uint64_t))
#define NUMBER_SIZE_LIMIT 10
#define RECORD_SIZE_LIMIT (1 + (WORDS(union record) + 1) * NUMBER_SIZE_LIMIT)

/* A task's steps are records of their own, just before it. */
#define TASK_STEP (ITEM_END + 1)
#define RECORD_KINDS (TASK_STEP + 1)

union record {
    uint64_t words[WORDS(struct task)];
    struct call call;
    struct task task;
    struct step step;
    struct run run;
    struct counter counter;
    struct thread_state thread_state;
    struct loss loss;
    struct process_exit exit;
};

_Static_assert(WORDS(union record) == WORDS(struct task) && WORDS(struct task) <= 64, "a bit for each word");

static const uint8_t words_of[RECORD_KINDS] = {
    [ITEM_CALL] = WORDS(struct call),       [ITEM_TASK] = WORDS(struct task),
    [ITEM_STEP] = WORDS(struct step),       [ITEM_RUN] = WORDS(struct run),
    [ITEM_COUNTER] = WORDS(struct counter), [ITEM_THREAD_STATE] = WORDS(struct thread_state),
    [ITEM_LOSS] = WORDS(struct loss),       [ITEM_EXIT] = WORDS(struct process_exit),
    [TASK_STEP] = WORDS(struct step),
};

struct block {
    TAILQ_ENTRY(block) link;
    uint64_t latest; /* no item in it ended later */
    size_t used;
    uint8_t bytes[BLOCK_SIZE];
};

struct ring {
    TAILQ_HEAD(blocks, block) blocks; /* oldest first; unused ones count as oldest */
    size_t block_count;
    uint64_t complete_since, position;
    union record last[RECORD_KINDS];
};

uint64_t item_end(const struct item *item)
{
    switch (item->kind) {
    case ITEM_START:
        return item->start->time;
    case ITEM_CALL:
        return item->call->end;
    case ITEM_TASK:
        return item->task->end;
    case ITEM_STEP:
        return MAX(item->step->begin, item->step->end);
    case ITEM_RUN:
        return item->run->end;
    case ITEM_COUNTER:
        return item->counter->time;
    case ITEM_THREAD_STATE:
        return item->thread_state->to;
    case ITEM_LOSS:
        return item->loss->time;
    case ITEM_EXIT:
        return item->exit->time;
    case ITEM_TICK:
        return item->tick;
    case ITEM_END:
        return item->end->time;
    default:
        return 0;
    }
}

static struct block *take_oldest(struct ring *ring)
{
    struct block *block = TAILQ_FIRST(&ring->blocks);

    TAILQ_REMOVE(&ring->blocks, block, link);
    ring->complete_since = MAX(ring->complete_since, block->latest);
    block->used = block->latest = 0;
    return block;
}

void ring_resize(struct ring *ring, uint64_t size)
{
    for (; ring->block_count > size / BLOCK_SIZE; ring->block_count--)
        free(take_oldest(ring)); // NOLINT(clang-analyzer-unix.Malloc): it cannot follow the list's links
    /* By itself, free() returns only the end of the heap to the kernel. */
    malloc_trim(0);
    for (; ring->block_count < size / BLOCK_SIZE; ring->block_count++) {
        struct block *block = allocate(sizeof(*block));

        /* Resident from the start, so that the service does not seem to leak while the ring fills. */
        explicit_bzero(block, sizeof(*block));
        TAILQ_INSERT_HEAD(&ring->blocks, block, link);
    }
}

struct ring *ring_new(uint64_t size)
{
    struct ring *ring = allocate(sizeof(*ring));

    TAILQ_INIT(&ring->blocks);
    ring_resize(ring, size);
    return ring;
}

void ring_free(struct ring *ring)
{
    ring_resize(ring, 0);
    free(ring);
}

static uint8_t *put_number(uint8_t *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *to++ = number | 0x80;
    *to++ = number;
    return to;
}

static uint64_t get_number(const uint8_t **from)
{
    uint64_t number = 0;

    for (int shift = 0;; shift += 7) {
        uint8_t byte = *(*from)++;

        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
}

static struct block *block_with_room(struct ring *ring)
{
    struct block *block = TAILQ_LAST(&ring->blocks, blocks);

    if (block->used + RECORD_SIZE_LIMIT <= BLOCK_SIZE)
        return block;
    block = take_oldest(ring);
    TAILQ_INSERT_TAIL(&ring->blocks, block, link);
    memset(ring->last, 0, sizeof(ring->last));
    return block;
}

static void pack(struct ring *ring, int kind, const void *data, uint64_t end)
{
    struct block *block = block_with_room(ring);
    uint64_t *last = ring->last[kind].words, changed = 0;
    uint8_t *start = block->bytes + block->used, *to = start;
    union record record;

    memcpy(&record, data, words_of[kind] * sizeof(uint64_t));
    for (int i = 0; i < words_of[kind]; i++)
        changed |= (uint64_t)(record.words[i] != last[i]) << i;
    *to++ = kind;
    for (to = put_number(to, changed); changed; changed &= changed - 1) {
        int i = __builtin_ctzll(changed);
        uint64_t difference = record.words[i] - last[i];

        to = put_number(to, difference << 1 ^ -(difference >> 63));
        last[i] = record.words[i];
    }
    block->used += to - start;
    block->latest = MAX(block->latest, end);
    ring->position += to - start;
}

static int unpack(const uint8_t **from, union record last[RECORD_KINDS])
{
    int kind = *(*from)++;

    for (uint64_t changed = get_number(from); changed; changed &= changed - 1) {
        uint64_t number = get_number(from);

        last[kind].words[__builtin_ctzll(changed)] += number >> 1 ^ -(number & 1);
    }
    return kind;
}

void ring_add(struct ring *ring, const struct item *item)
{
    if (!words_of[item->kind])
        return;

    uint64_t end = item_end(item);
    for (size_t i = 0; item->kind == ITEM_TASK && i < item->task->step_count; i++)
        pack(ring, TASK_STEP, &item->task->steps[i], end);
    /* Whatever the kind, the item's pointer is in the same place. */
    pack(ring, item->kind, item->task, end);
}

struct replay {
    uint64_t from;
    struct sink *sink;
    ARRAY(struct step) steps;
};

static void send_record(struct replay *replay, int kind, union record record)
{
    struct item item = {kind, .task = &record.task};
    /* The first task may have lost steps with the block before. */
    bool whole = kind != ITEM_TASK || record.task.step_count == replay->steps.count;

    if (kind == ITEM_TASK)
        record.task.steps = replay->steps.items;
    if (whole && item_end(&item) >= replay->from)
        replay->sink->take(replay->sink, &item);
    replay->steps.count = 0;
}

static void replay_block(struct replay *replay, const struct block *block)
{
    union record last[RECORD_KINDS] = {0};

    for (const uint8_t *next = block->bytes; next < block->bytes + block->used;) {
        int kind = unpack(&next, last);

        if (kind == TASK_STEP)
            *array_append(&replay->steps) = last[kind].step;
        else
            send_record(replay, kind, last[kind]);
    }
}

void ring_replay(const struct ring *ring, uint64_t from, struct sink *sink)
{
    struct replay replay = {.from = from, .sink = sink};
    const struct block *block;

    TAILQ_FOREACH(block, &ring->blocks, link) {
        if (block->latest >= from)
            replay_block(&replay, block);
        else
            replay.steps.count = 0;
    }
    free(replay.steps.items);
}

uint64_t ring_complete_since(const struct ring *ring)
{
    return ring->complete_since;
}

uint64_t ring_position(const struct ring *ring)
{
    return ring->position;
}
