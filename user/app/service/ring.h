/* The latest items, packed into a fixed amount of memory. */
#pragma once

#include "model/item.h"

struct ring;

struct ring *ring_new(uint64_t size);
/* Keeps the latest of what it holds. */
void ring_resize(struct ring *ring, uint64_t size);
void ring_free(struct ring *ring);

/* Ignores the start, the end, names, ticks and stacks. */
void ring_add(struct ring *ring, const struct item *item);
/* Sends the items that ended at `from` or later, in the order they came. */
void ring_replay(const struct ring *ring, uint64_t from, struct sink *sink);

/* Every item that ended after this time is still there. */
uint64_t ring_complete_since(const struct ring *ring);
/* How many bytes it has ever taken. */
uint64_t ring_position(const struct ring *ring);

/* When the item ended; 0 for a name. */
uint64_t item_end(const struct item *item);
