#include "analysis/frames/state.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "lib/base/names.h"

#define MARK_COUNT_LIMIT 512
/* A topic has four: its own, and those of its publish, take and callback. */
#define NAME_COUNT_LIMIT 4096
#define LENGTH_LIMIT 200

const char *frame_name(struct joiner *joiner, const char *text, bool is_mark)
{
    if (!text)
        return NULL;

    size_t length = strnlen(text, LENGTH_LIMIT);
    uint64_t hash = crc32(0, (const Bytef *)text, length);
    const char *name = table_get(&joiner->names, length, hash);

    if (name && memcmp(name, text, length) == 0)
        return name;
    if (name || joiner->name_counts[is_mark] == (is_mark ? MARK_COUNT_LIMIT : NAME_COUNT_LIMIT))
        return is_mark ? "(other marks)" : "(other)";
    joiner->name_counts[is_mark]++;
    name = name_from_bytes(text, length);
    if (strlen(name) == length)
        table_put(&joiner->names, length, hash, (void *)name);
    return name;
}

const char *frame_phrase(struct joiner *joiner, const char *start, const char *name)
{
    const char *phrase = table_get(&joiner->phrases, (uintptr_t)start, (uintptr_t)name);

    if (!phrase) {
        char *text = format_text("%s%s", start, name);

        table_put(&joiner->phrases, (uintptr_t)start, (uintptr_t)name, (void *)(phrase = name_from(text)));
        free(text);
    }
    return phrase;
}
