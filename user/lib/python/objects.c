#include "lib/python/objects.h"

#include <string.h>

#include "lib/base/text.h"

#define TEXT_LENGTH_LIMIT 4096
#define LINE_TABLE_LIMIT (256 << 10)
#define ATTRIBUTE_LIMIT 256

static char *put_character(char *to, uint32_t character)
{
    uint32_t high = 0;

    /* Python keeps the bytes of a file name that are not UTF-8 as lone surrogates. */
    if (!character || character > 0x10ffff || (character >= 0xd800 && character < 0xe000))
        character = 0xfffd;
    if (character < 0x10000)
        return put_utf16_unit(to, character, &high);
    to = put_utf16_unit(to, 0xd800 + ((character - 0x10000) >> 10), &high);
    return put_utf16_unit(to, 0xdc00 + (character & 0x3ff), &high);
}

bool python_text(struct python_memory *memory, uint64_t object, char *to, size_t size)
{
    uint64_t length = python_pointer(memory, object, PYTHON_OBJECT_LENGTH);
    unsigned state = python_number(memory, object, PYTHON_TEXT_STATE, 1), width = state >> 2 & 7;
    bool is_compact = state & 0x20, is_ascii = state & 0x40;
    uint64_t data = object + (is_ascii ? memory->layout->text.ascii : memory->layout->text.other);
    uint8_t units[(TEXT_LENGTH_LIMIT + 1) * 4];
    char text[TEXT_LENGTH_LIMIT * 4 + 1], *end = text;

    if (!is_compact || (width != 1 && width != 2 && width != 4) || length > TEXT_LENGTH_LIMIT ||
        !python_memory_read(memory, data, units, (length + 1) * width) || units[length * width])
        return false;
    for (size_t i = 0; i < length; i++) {
        uint32_t character = 0;

        memcpy(&character, units + i * width, width);
        end = put_character(end, character);
    }
    *end = '\0';

    const char *start = end - MIN((size_t)(end - text), size - 1);
    while ((*start & 0xc0) == 0x80)
        start++;
    memcpy(to, start, end - start + 1);
    return true;
}

/* A dictionary's entries, each of which ends with a key and a value. */
struct dict_entries {
    uint64_t first_key, count, stride;
};

/* No header has the layout before 3.11: it is in CPython's Objects/dict-common.h. */
static struct dict_entries entries_of(struct python_memory *memory, uint64_t keys)
{
    if (memory->layout->minor < 11) {
        uint64_t slots = python_pointer(memory, keys, 8), index_size = slots <= 0xff ? 1 : 2;

        return (struct dict_entries){keys + 40 + slots * index_size + 8, python_pointer(memory, keys, 32),
                                     24};
    }

    uint64_t index_size = 1ULL << (python_number(memory, keys, 9, 1) & 31);
    uint64_t hash_size = python_number(memory, keys, 10, 1) ? 0 : 8;
    return (struct dict_entries){keys + 32 + index_size + hash_size, python_pointer(memory, keys, 24),
                                 16 + hash_size};
}

/* `values` is 0 unless the keys are shared between instances. */
static uint64_t find_value(struct python_memory *memory, uint64_t keys, uint64_t values, const char *name)
{
    struct dict_entries entries = entries_of(memory, keys);
    char key[64];

    for (uint64_t i = 0; i < MIN(entries.count, ATTRIBUTE_LIMIT); i++) {
        uint64_t entry = entries.first_key + i * entries.stride;

        if (python_text(memory, python_pointer(memory, entry, 0), key, sizeof(key)) && strcmp(key, name) == 0)
            return values ? python_pointer(memory, values, 8 * i) : python_pointer(memory, entry, 8);
    }
    return 0;
}

/* From 3.11 on, the values come before the object, and a dictionary is made only when it is asked for. */
uint64_t python_attribute(struct python_memory *memory, uint64_t object, const char *name)
{
    const struct python_layout *layout = memory->layout;
    uint64_t type = python_pointer(memory, object, PYTHON_OBJECT_TYPE), values = 0;
    int64_t dict_at =
        layout->minor < 11 ? (int64_t)python_pointer(memory, type, PYTHON_TYPE_DICT_OFFSET) : -24;
    uint64_t dict = python_pointer(memory, object, dict_at);

    if (layout->minor == 11)
        values = python_pointer(memory, object, -32);
    else if (layout->minor == 12 && dict & 1)
        values = dict + 1;
    if (values)
        return find_value(memory, python_pointer(memory, type, layout->shared_keys), values, name);
    return find_value(memory, python_pointer(memory, dict, PYTHON_DICT_KEYS),
                      python_pointer(memory, dict, PYTHON_DICT_VALUES), name);
}

struct line_table {
    const uint8_t *at, *end;
};

/* Pairs of steps in the offset and the line; see CPython's Objects/lnotab_notes.txt. */
static int64_t lines_before_3_10(struct line_table table, int64_t offset)
{
    int64_t lines = 0;

    for (; table.end - table.at >= 2 && (offset -= table.at[0]) >= 0; table.at += 2)
        lines += (int8_t)table.at[1];
    return lines;
}

/* Pairs of a length and a step in the line. Code that has no line counts as the line before it. */
static int64_t lines_of_3_10(struct line_table table, int64_t offset)
{
    int64_t lines = 0;

    for (; table.end - table.at >= 2 && offset >= 0; table.at += 2) {
        lines += table.at[1] == 0x80 ? 0 : (int8_t)table.at[1];
        offset -= table.at[0];
    }
    return lines;
}

static int64_t signed_varint(struct line_table table)
{
    int64_t value = 0;

    for (unsigned shift = 0; table.at < table.end && shift < 32; shift += 6) {
        value |= (int64_t)(*table.at & 0x3f) << shift;
        if (!(*table.at++ & 0x40))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has the top bit set; see CPython's Objects/locations.md. */
static int64_t lines_from_3_11(struct line_table table, int64_t offset)
{
    int64_t lines = 0;

    while (table.at < table.end && offset >= 0) {
        unsigned first = *table.at++, form = first >> 3 & 15;

        if (!(first & 0x80))
            continue;
        if (form == 13 || form == 14)
            lines += signed_varint(table);
        else if (form == 11 || form == 12)
            lines += form - 10;
        offset -= 2 * (int64_t)((first & 7) + 1);
    }
    return lines;
}

int python_line(struct python_memory *memory, uint64_t code, int64_t offset)
{
    static uint8_t bytes[LINE_TABLE_LIMIT];
    const struct python_layout *layout = memory->layout;
    uint64_t object = python_pointer(memory, code, layout->code.lines);
    uint64_t size = python_pointer(memory, object, PYTHON_OBJECT_LENGTH);
    int64_t line = python_number(memory, code, layout->code.first_line, 4);

    /* The line is unknown, but the function is not. */
    if (size > sizeof(bytes))
        return 0;
    if (!object || !python_memory_read(memory, object + PYTHON_BYTES_DATA, bytes, size))
        return -1;

    struct line_table table = {bytes, bytes + size};
    line += layout->minor < 10    ? lines_before_3_10(table, offset)
            : layout->minor == 10 ? lines_of_3_10(table, offset)
                                  : lines_from_3_11(table, offset);
    return line >= 0 && line <= INT32_MAX ? line : -1;
}
