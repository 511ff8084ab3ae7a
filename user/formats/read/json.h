/*
 * Parses one JSON object, wherever it stands. A streaming library would end at the first line that is not
 * JSON, and the files that users bring are full of those.
 */
#pragma once

#include "formats/read/fields.h"

#define NESTING_LIMIT 64

enum json_result {
    JSON_OBJECT,
    JSON_WRAPPER, /* stopped at the key "traceEvents", whose events are to be taken one by one */
    JSON_INVALID, /* or it reached a NUL */
    JSON_TOO_DEEP
};

/* `*text` is at a '{', and is moved to where the parse stopped. The text ends with a word of NULs. */
enum json_result json_parse_event(const char **text, struct fields *fields);
