#include "lib/base/names.h"

#include "lib/base/memory.h"

#define uthash_malloc(size) allocate(size)
#include <uthash.h>

struct name {
    UT_hash_handle hh;
    char text[];
};

static struct name *names;
static size_t memory_used;

const char *name_from_bytes(const char *text, size_t length)
{
    struct name *name;

    length = strnlen(text, MIN(length, NAME_LENGTH_LIMIT));
    HASH_FIND(hh, names, text, length, name);
    if (name)
        return name->text;
    if (memory_used > NAME_MEMORY_LIMIT)
        return "(other)";

    size_t size = sizeof(*name) + length + 1;
    memory_used += size;
    name = allocate(size);
    memcpy(name->text, text, length);
    HASH_ADD_KEYPTR(hh, names, name->text, length, name);
    return name->text;
}

const char *name_from(const char *text)
{
    return name_from_bytes(text, NAME_LENGTH_LIMIT);
}
