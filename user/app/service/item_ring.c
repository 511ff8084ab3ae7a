/*
 * A record is a struct taken as 64-bit words. Only the words that differ from the block's last record of
 * that kind are stored, as differences, so a task takes a fifth of its size. Each block stands alone.
 * The size of an annotation's packed text follows its record, and then that text.
 */
#include "app/service/item_ring.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "lib/base/memory.h"
#include "model/frame.h"

#define BLOCK_SIZE (32 << 10)
#define WORDS(type) (sizeof(type) / sizeof(uint64_t))
#define NUMBER_SIZE_LIMIT 10
#define RECORD_SIZE_LIMIT (1 + (WORDS(union ring_record) + 2) * NUMBER_SIZE_LIMIT)

/* A task's steps and a frame's stages are records of their own, just before it. */
#define TASK_STEP (ITEM_END + 1)
#define FRAME_STAGE (ITEM_END + 2)
#define RECORD_KINDS (FRAME_STAGE + 1)

union ring_record {
    uint64_t words[WORDS(struct task)];
    struct task task; /* the largest */
    struct step step;
    struct annotation annotation;
    struct frame frame;
    struct frame_stage stage;
};

_Static_assert(WORDS(union ring_record) == WORDS(struct task) && WORDS(struct task) <= 64,
               "a bit for each word");

struct ring_block {
    TAILQ_ENTRY(ring_block) link;
    uint64_t latest; /* no item in it ended later */
    size_t used;
    uint8_t bytes[BLOCK_SIZE];
};

struct item_ring {
    TAILQ_HEAD(blocks, ring_block) blocks; /* oldest first; unused ones count as oldest */
    size_t block_count;
    uint64_t complete_since, position;
    union ring_record last[RECORD_KINDS];
};

static struct ring_block *take_oldest(struct item_ring *ring)
{
    struct ring_block *block = TAILQ_FIRST(&ring->blocks);

    TAILQ_REMOVE(&ring->blocks, block, link);
    ring->complete_since = MAX(ring->complete_since, block->latest);
    block->used = block->latest = 0;
    return block;
}

void item_ring_resize(struct item_ring *ring, uint64_t size)
{
    for (; ring->block_count > size / BLOCK_SIZE; ring->block_count--)
        free(take_oldest(ring)); // NOLINT(clang-analyzer-unix.Malloc): it cannot follow the list's links
    /* By itself, free() returns only the end of the heap to the kernel. */
    malloc_trim(0);
    for (; ring->block_count < size / BLOCK_SIZE; ring->block_count++) {
        struct ring_block *block = allocate(sizeof(*block));

        /* Resident from the start, so that the service does not seem to leak while the ring fills. */
        explicit_bzero(block, sizeof(*block));
        TAILQ_INSERT_HEAD(&ring->blocks, block, link);
    }
}

struct item_ring *item_ring_new(uint64_t size)
{
    struct item_ring *ring = allocate(sizeof(*ring));

    TAILQ_INIT(&ring->blocks);
    item_ring_resize(ring, size);
    return ring;
}

void item_ring_free(struct item_ring *ring)
{
    item_ring_resize(ring, 0);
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

static struct ring_block *block_with_room(struct item_ring *ring, size_t text_size)
{
    struct ring_block *block = TAILQ_LAST(&ring->blocks, blocks);

    if (block->used + RECORD_SIZE_LIMIT + text_size <= BLOCK_SIZE)
        return block;
    block = take_oldest(ring);
    TAILQ_INSERT_TAIL(&ring->blocks, block, link);
    memset(ring->last, 0, sizeof(ring->last));
    return block;
}

static size_t record_size(int kind)
{
    if (kind == ITEM_FRAME)
        return sizeof(struct frame);
    return kind == FRAME_STAGE ? sizeof(struct frame_stage) : item_size(kind == TASK_STEP ? ITEM_STEP : kind);
}

static void pack(struct item_ring *ring, int kind, const void *data, uint64_t end)
{
    size_t size = record_size(kind), text_size = 0;
    char text[ANNOTATION_PACKED_LIMIT];
    union ring_record record;

    memcpy(&record, data, size);
    if (is_annotation(kind))
        text_size = annotation_pack(&record.annotation, text);

    struct ring_block *block = block_with_room(ring, text_size);
    uint64_t *last = ring->last[kind].words, changed = 0;
    uint8_t *start = block->bytes + block->used, *to = start;
    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        changed |= (uint64_t)(record.words[i] != last[i]) << i;
    *to++ = kind;
    for (to = put_number(to, changed); changed; changed &= changed - 1) {
        int i = __builtin_ctzll(changed);
        uint64_t difference = record.words[i] - last[i];

        to = put_number(to, difference << 1 ^ -(difference >> 63));
        last[i] = record.words[i];
    }
    if (text_size)
        to = mempcpy(put_number(to, text_size), text, text_size);
    block->used += to - start;
    block->latest = MAX(block->latest, end);
    ring->position += to - start;
}

static int unpack(const uint8_t **from, union ring_record last[RECORD_KINDS])
{
    int kind = *(*from)++;

    for (uint64_t changed = get_number(from); changed; changed &= changed - 1) {
        uint64_t number = get_number(from);

        last[kind].words[__builtin_ctzll(changed)] += number >> 1 ^ -(number & 1);
    }
    return kind;
}

/* Frames are kept, not joined again, so that a trace shows them under the ids that the log names. */
static void pack_frame(struct item_ring *ring, struct frame frame)
{
    /* A trace does not draw a loop's stages. */
    if (frame.source == FRAME_FROM_LOOP)
        frame.stage_count = 0;
    for (size_t i = 0; i < frame.stage_count; i++)
        pack(ring, FRAME_STAGE, &frame.stages[i], frame.end);
    frame.stages = NULL;
    pack(ring, ITEM_FRAME, &frame, frame.end);
}

void item_ring_add(struct item_ring *ring, const struct item *item)
{
    if (item->kind == ITEM_FRAME)
        pack_frame(ring, *item->frame);
    if (!item_size(item->kind))
        return;

    uint64_t end = item_end(item);
    for (size_t i = 0; item->kind == ITEM_TASK && i < item->task->step_count; i++)
        pack(ring, TASK_STEP, &item->task->steps[i], end);
    pack(ring, item->kind, item->data, end);
}

struct replay {
    uint64_t from;
    struct sink *sink;
    ARRAY(struct step) steps;
    ARRAY(struct frame_stage) stages;
};

static void send_frame(struct replay *replay, struct frame frame)
{
    frame.stages = replay->stages.items;
    if (frame.stage_count == replay->stages.count && frame.end >= replay->from)
        sink_send(replay->sink, ITEM_FRAME, .frame = &frame);
    replay->stages.count = 0;
}

static void send_record(struct replay *replay, int kind, union ring_record record, const char *text)
{
    struct item item = {kind, .task = &record.task};
    /* The first task may have lost steps with the block before. */
    bool whole = kind != ITEM_TASK || record.task.step_count == replay->steps.count;

    if (kind == ITEM_TASK)
        task_set_steps(&record.task, replay->steps.items, record.task.step_count);
    if (is_annotation(kind) && item_end(&item) >= replay->from)
        annotation_send(replay->sink, kind, record.annotation, text);
    else if (whole && item_end(&item) >= replay->from)
        replay->sink->take(replay->sink, &item);
    replay->steps.count = 0;
}

static void replay_block(struct replay *replay, const struct ring_block *block)
{
    union ring_record last[RECORD_KINDS] = {0};

    for (const uint8_t *next = block->bytes; next < block->bytes + block->used;) {
        int kind = unpack(&next, last);
        size_t text_size = is_annotation(kind) ? get_number(&next) : 0;

        if (kind == TASK_STEP)
            *array_append(&replay->steps) = last[kind].step;
        else if (kind == FRAME_STAGE)
            *array_append(&replay->stages) = last[kind].stage;
        else if (kind == ITEM_FRAME)
            send_frame(replay, last[kind].frame);
        else
            send_record(replay, kind, last[kind], (const char *)next);
        next += text_size;
    }
}

void item_ring_replay(const struct item_ring *ring, uint64_t from, struct sink *sink)
{
    struct replay replay = {.from = from, .sink = sink};
    const struct ring_block *block;

    TAILQ_FOREACH(block, &ring->blocks, link) {
        if (block->latest >= from)
            replay_block(&replay, block);
        else
            replay.steps.count = replay.stages.count = 0;
    }
    free(replay.steps.items);
    free(replay.stages.items);
}

uint64_t item_ring_complete_since(const struct item_ring *ring)
{
    return ring->complete_since;
}

uint64_t item_ring_position(const struct item_ring *ring)
{
    return ring->position;
}
