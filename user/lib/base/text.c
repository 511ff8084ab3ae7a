#include "lib/base/text.h"

#include "lib/base/memory.h"

#include <stdio.h>
#include <string.h>
#include <unistr.h>

static const char replacement[] = "\xef\xbf\xbd";

size_t utf8_length(const char *text)
{
    int length = *text ? u8_strmblen((const uint8_t *)text) : 1;

    return MAX(length, 0);
}

char *put_utf16_unit(char *to, uint32_t unit, uint32_t *high_surrogate)
{
    const uint16_t pair[] = {*high_surrogate, unit};
    ucs4_t code;

    *high_surrogate = unit >> 10 == 0xd800 >> 10 ? unit : 0;
    if (*high_surrogate)
        return to;
    if (!u16_prev(&code, pair + 2, pair))
        code = 0xfffd;
    return to + u8_uctomb((uint8_t *)to, code, 4);
}

static char *copy_character(char *to, const char **text)
{
    size_t length = utf8_length(*text);

    to = length ? mempcpy(to, *text, length) : mempcpy(to, replacement, strlen(replacement));
    *text += MAX(length, 1);
    return to;
}

/* Much of a trace passes through here, and a table is the quickest test. */
static inline size_t copy_plain_json(char *to, const char *text)
{
    static const bool is_plain[256] = {[' ' ... '!'] = true, ['#' ... '['] = true, [']' ... '~'] = true};
    size_t length = 0;

    for (unsigned char byte; is_plain[byte = text[length]]; length++)
        to[length] = byte;
    return length;
}

/* Apart from put_json_text(), so that plain text does not pay for saving this function's registers. */
__attribute__((noinline)) static char *finish_json_text(char *to, const char *text)
{
    while (*text) {
        unsigned char byte = *text;

        if (byte >= 0x80) {
            to = copy_character(to, &text);
        } else {
            to += byte == '"' || byte == '\\' ? sprintf(to, "\\%c", byte) : sprintf(to, "\\u%04x", byte);
            text++;
        }

        size_t length = copy_plain_json(to, text);
        to += length;
        text += length;
    }
    *to++ = '"';
    return to;
}

char *put_json_text(char *to, const char *text)
{
    size_t length = copy_plain_json(to + 1, text);

    *to++ = '"';
    if (text[length])
        return finish_json_text(to + length, text + length);
    to[length] = '"';
    return to + length + 1;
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

void append_shell_word(char **text, const char *word)
{
    if (*word && !word[strspn(word, SHELL_PLAIN_CHARACTERS)]) {
        text_append(text, " %s", word);
        return;
    }
    text_append(text, " '");
    for (size_t length; word[length = strcspn(word, "'")]; word += length + 1)
        text_append(text, "%.*s'\\''", (int)length, word);
    text_append(text, "%s'", word);
}
