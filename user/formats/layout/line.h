/* The pieces of a trace event's line, inline so that the lengths of the literals are constants. */
#pragma once

#include "lib/base/output.h"
#include "lib/base/put.h"
#include "lib/base/text.h"

struct row {
    uint32_t pid, tid;
};

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* `head` is the line's fixed start, as in: "ph":"X","cat":"api" */
ALWAYS_INLINE char *line_begin(struct output *output, const char *head, struct row row, uint64_t time)
{
    char *to = put(put(output_reserve(output), "{"), head);

    to = put_unsigned(put(to, ",\"pid\":"), row.pid);
    to = put_unsigned(put(to, ",\"tid\":"), row.tid);
    return put_micros(put(to, ",\"ts\":"), time);
}

ALWAYS_INLINE char *slice_begin(struct output *output, const char *head, struct row row, uint64_t from,
                                uint64_t to)
{
    return put_micros(put(line_begin(output, head, row, from), ",\"dur\":"), elapsed(from, to));
}

ALWAYS_INLINE char *put_key(char *to, const char *key)
{
    if (to[-1] != '{')
        *to++ = ',';
    return put(put(put(to, "\""), key), "\":");
}

ALWAYS_INLINE char *put_text_member(char *to, const char *key, const char *text)
{
    return put_json_text(put_key(to, key), text);
}

ALWAYS_INLINE char *put_integer_member(char *to, const char *key, int64_t number)
{
    return put_json_integer(put_key(to, key), number);
}

ALWAYS_INLINE char *put_micros_member(char *to, const char *key, uint64_t ns)
{
    return put_micros(put_key(to, key), ns);
}

ALWAYS_INLINE char *put_flag_member(char *to, const char *key, bool set)
{
    return set ? put(put_key(to, key), "true") : to;
}

ALWAYS_INLINE char *args_begin(char *to)
{
    return put(to, ",\"args\":{");
}

ALWAYS_INLINE void line_end(struct output *output, char *to)
{
    output_commit(output, put(to, "},\n"));
}

ALWAYS_INLINE void args_end(struct output *output, char *to)
{
    line_end(output, put(to, "}"));
}
