/* A mark is a byte for its kind and phase, a mask of the words that differ, and a varint for each of those.
 */
#include "formats/read/packed.h"

#include <string.h>

#define LONGEST_MARK (1 + sizeof(uint32_t) + 5 * MARK_WORDS)

_Static_assert(MARK_WORDS <= 32, "the mask has a bit for each word");

void packed_add(struct packed_marks *packed, const struct mark *mark)
{
    uint32_t words[MARK_WORDS], mask = 0, *previous = packed->previous[mark_stage(mark)];

    if (packed->size + LONGEST_MARK > packed->capacity) {
        packed->capacity = 2 * packed->capacity + LONGEST_MARK;
        packed->bytes = reallocate(packed->bytes, packed->capacity, 1);
    }

    uint8_t *start = packed->bytes + packed->size, *to = start + 1 + sizeof(mask);
    memcpy(words, mark, sizeof(words));
    for (size_t i = 0; i < MARK_WORDS; i++) {
        uint32_t change = words[i] - previous[i];

        if (!change)
            continue;
        mask |= 1U << i;
        /* The sign goes last, so that a small step back is short too. */
        for (change = change << 1 ^ -(change >> 31); change >= 0x80; change >>= 7)
            *to++ = change | 0x80;
        *to++ = change;
    }
    memcpy(previous, words, sizeof(words));
    *start = mark_stage(mark);
    memcpy(start + 1, &mask, sizeof(mask));
    packed->size = to - packed->bytes;
    packed->count++;
}

static void unpack_head(struct packed_marks *packed)
{
    const uint8_t *next = packed->bytes + packed->place;
    uint32_t mask, *words = packed->previous[*next++];

    memcpy(&mask, next, sizeof(mask));
    for (next += sizeof(mask); mask; mask &= mask - 1) {
        uint32_t change = 0, shift = 0;

        for (; *next >= 0x80; shift += 7)
            change |= (uint32_t)(*next++ & 0x7f) << shift;
        change |= (uint32_t)*next++ << shift;
        words[__builtin_ctz(mask)] += change >> 1 ^ -(change & 1);
    }
    memcpy(&packed->head, words, sizeof(packed->head));
    packed->place = next - packed->bytes;
}

void packed_seal(struct packed_marks *packed)
{
    memset(packed->previous, 0, sizeof(packed->previous));
    unpack_head(packed);
    packed_shrink(packed);
}

void packed_advance(struct packed_marks *packed)
{
    if (--packed->count)
        unpack_head(packed);
}

void packed_shrink(struct packed_marks *packed)
{
    packed->capacity = packed->size -= packed->place;
    if (packed->place)
        memmove(packed->bytes, packed->bytes + packed->place, packed->size);
    packed->bytes = reallocate(packed->bytes, packed->size + 1, 1);
    packed->place = 0;
}
