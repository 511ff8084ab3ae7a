/* One frame of `top`, after live_end_frame(). */
#pragma once

#include "analysis/top/live.h"
#include "lib/base/json_writer.h"

void frame_print_text(const struct live *live, FILE *to);
/* Adds members to an open object. */
void frame_add_json(const struct live *live, struct json_writer *json);
