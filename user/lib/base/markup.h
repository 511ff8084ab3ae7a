#pragma once

#include "lib/base/output.h"

/* Writes users' text so that it stays text in HTML and SVG, in an element or a quoted attribute. */
void markup_write_text(struct output *output, const char *text, size_t character_limit);
