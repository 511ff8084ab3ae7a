/* Says what a file is that we do not read, and what to do instead. Each judges by the start of the file. */
#pragma once

#include "lib/base/common.h"

/* Words that follow "FILE is", or NULL if it is no format that we know. */
const char *foreign_binary_format(const char *bytes, size_t size);
/* Words that follow "FILE", for a text that turns out to have no events. A NUL follows the text. */
const char *foreign_text_format(const char *text, size_t size);
