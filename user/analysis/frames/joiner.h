/*
 * Joins stages and tasks into frames. It passes every item on, and adds ITEM_FRAME. Stages of libraries,
 * marks and ROS 2 are passed on a little later, with their frame's id if that is certain.
 */
#pragma once

#include "model/item.h"

struct sink *joiner_new(struct sink *next);
/* Sends copies of the stages that are yet to be passed on. */
void joiner_show_held(struct sink *sink, struct sink *to);
/* Takes NULL. */
void joiner_free(struct sink *sink);
