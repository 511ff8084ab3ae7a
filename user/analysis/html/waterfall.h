/* Frames on the page: the finding, the stages, and pictures of single frames. */
#pragma once

#include "analysis/html/sections.h"

void write_frame_findings(const struct report *report, struct output *output);
void write_frames(const struct report *report, struct output *output);
/* A row for each stage. The full width stands for `scale_ns`. */
void write_waterfall(const struct frame *frame, uint64_t scale_ns, struct output *output);
