/* One capture from a file: takes its events in any order, and sends its items in order. */
#pragma once

#include "formats/read/fields.h"
#include "model/item.h"

struct playback;

struct playback *playback_new(struct sink *sink, const char *name, bool everything);
/* Whether the event is the start of another capture, as in traces joined with cat. */
bool playback_is_over(const struct playback *playback, const struct fields *fields);
/* `prefix` stood before the event. False once there is no use in going on. */
bool playback_take(struct playback *playback, const struct fields *fields, struct token prefix);
/* Sends the rest and ITEM_END; or says what else the file is, and returns false. */
bool playback_finish(struct playback *playback);
/* Whether it is a trace of ours that lacks its capture_end. */
bool playback_lacks_end(const struct playback *playback);
void playback_free(struct playback *playback);
