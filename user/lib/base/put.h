/* Appending to a line without printf, which would be most of the tracer's time. Each returns the new end. */
#pragma once

#include <string.h>

#include "lib/base/common.h"

static inline char *put(char *to, const char *text)
{
    return mempcpy(to, text, strlen(text));
}

char *put_unsigned(char *to, uint64_t number);
char *put_signed(char *to, int64_t number);
/* Nanoseconds, as microseconds with three decimals. */
char *put_micros(char *to, uint64_t ns);
/* The same for less than a second, with six digits before the point. */
char *put_padded_micros(char *to, uint32_t ns);
/* A number, or a string where JavaScript would lose digits. */
char *put_json_integer(char *to, int64_t number);
