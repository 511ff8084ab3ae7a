/* Turns an ordered stream of events into items, through the sources. It needs no root, no kernel and no
 * clock. */
#pragma once

#include "model/item.h"
#include "model/stream.h"

struct decoder;

struct decoder *decoder_new(struct sink *sink);
void decoder_free(struct decoder *decoder);

/* Takes NOTE_START first and NOTE_END last. */
struct stream *decoder_stream(struct decoder *decoder);

/*
 * Sends an ITEM_TASK for each task of a chosen process that the decoder's own sink has not had yet, as it
 * stands now. One with no result yet is `partial`, and ends at the time of the latest event.
 */
void decoder_show_live_tasks(struct decoder *decoder, struct sink *sink);
