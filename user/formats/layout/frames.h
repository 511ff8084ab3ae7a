/* Draws a frame on a lane of its own, with its stages inside, and arrows along its way through the threads.
 */
#pragma once

#include "formats/layout/rows.h"
#include "model/frame.h"

void lanes_draw_frame(struct rows *rows, const struct frame *frame);
