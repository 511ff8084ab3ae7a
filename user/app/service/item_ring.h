/* The latest items, packed into a fixed amount of memory. */
#pragma once

#include "model/item.h"

struct item_ring;

struct item_ring *item_ring_new(uint64_t size);
/* Keeps the latest of what it holds. */
void item_ring_resize(struct item_ring *ring, uint64_t size);
void item_ring_free(struct item_ring *ring);

/* Ignores the start, the end, names, ticks and stacks. */
void item_ring_add(struct item_ring *ring, const struct item *item);
/* Sends the items that ended at `from` or later, in the order they came. */
void item_ring_replay(const struct item_ring *ring, uint64_t from, struct sink *sink);

/* Every item that ended after this time is still there. */
uint64_t item_ring_complete_since(const struct item_ring *ring);
/* How many bytes it has ever taken. */
uint64_t item_ring_position(const struct item_ring *ring);
