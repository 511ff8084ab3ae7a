/*
 * The sampling of a default capture. It starts at a process's first task, and pauses whenever it has taken
 * its allowance of samples, so its cost does not grow with the number of threads or switches.
 */
#pragma once

#include "model/item.h"
#include "model/stream.h"

struct hotspot_sampler;

struct hotspot_sampler *hotspot_sampler_new(void);
/* Takes NULL. */
void hotspot_sampler_free(struct hotspot_sampler *self);

/* It must get the capture's items. */
struct sink *hotspot_sampler_sink(struct hotspot_sampler *self);
/* Call it after each step of the capture. `stream` is the decoder's, and gets the notes. */
void hotspot_sampler_step(struct hotspot_sampler *self, struct stream *stream);
/* Sends the rest. Call it before the capture ends. */
void hotspot_sampler_finish(struct hotspot_sampler *self, struct stream *stream);
