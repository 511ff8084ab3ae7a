/*
 * Puts events from several CPUs and sources in order of time, and turns a rise of their `lost` count into
 * a NOTE_LOSS. Events of equal time keep their order.
 */
#pragma once

#include "model/stream.h"

struct order;

struct order *order_new(struct stream *next);
void order_free(struct order *order);

struct stream *order_stream(struct order *order);
/* Passes on the events up to `watermark`. One that comes later all the same is moved to that time. */
void order_release(struct order *order, uint64_t watermark);
/* The same, followed by a NOTE_TICK at that time. */
void order_tick(struct order *order, uint64_t watermark);
uint64_t order_late_count(const struct order *order);
