#include "lib/base/text.h"

#include <stdio.h>
#include <string.h>

static const char replacement[] = "\xef\xbf\xbd";

size_t utf8_length(const char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;

    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

char *put_utf16_unit(char *to, uint32_t unit, uint32_t *high_surrogate)
{
    static const unsigned char marks[] = {0, 0xc0, 0xe0, 0xf0};
    uint32_t high = *high_surrogate, code = unit;

    *high_surrogate = unit >> 10 == 0xd800 >> 10 ? unit : 0;
    if (*high_surrogate)
        return to;
    if (unit >> 10 == 0xdc00 >> 10)
        code = high ? 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)) : 0xfffd;

    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = marks[more] | code >> 6 * more;
    while (more-- > 0)
        *to++ = 0x80 | (code >> 6 * more & 0x3f);
    return to;
}

static char *copy_character(char *to, const char **text)
{
    size_t length = utf8_length(*text);

    to = length ? mempcpy(to, *text, length) : mempcpy(to, replacement, strlen(replacement));
    *text += MAX(length, 1);
    return to;
}

char *put_json_text(char *to, const char *text)
{
    *to++ = '"';
    while (*text) {
        unsigned char byte = *text;

        if (byte >= 0x80) {
            to = copy_character(to, &text);
            continue;
        }
        if (byte < ' ' || byte == 0x7f) {
            to += sprintf(to, "\\u%04x", byte);
        } else {
            if (byte == '"' || byte == '\\')
                *to++ = '\\';
            *to++ = byte;
        }
        text++;
    }
    *to++ = '"';
    return to;
}

char *text_for_terminal(char *to, size_t size, const char *text)
{
    const size_t longest_spelling = 4;
    char *next = to;

    while (*text && next + longest_spelling < to + size) {
        const unsigned char *bytes = (const unsigned char *)text;
        bool is_c1_control = bytes[0] == 0xc2 && bytes[1] >= 0x80 && bytes[1] < 0xa0;

        if (is_c1_control || bytes[0] < ' ' || bytes[0] == 0x7f) {
            next += sprintf(next, "\\x%02x", bytes[is_c1_control]);
            text += 1 + is_c1_control;
        } else {
            next = copy_character(next, &text);
        }
    }
    *next = '\0';
    return to;
}

bool text_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool text_ends_with(const char *text, const char *end)
{
    size_t length = strlen(text), end_length = strlen(end);

    return length >= end_length && strcmp(text + length - end_length, end) == 0;
}
