/* Users' text, made safe for where it goes. Bytes that are not UTF-8 become U+FFFD. */
#pragma once

#include "lib/base/common.h"

/* The length of the valid UTF-8 character at `text`, or 0. */
size_t utf8_length(const char *text);

/* Writes a unit of UTF-16 as UTF-8. `*high_surrogate`, 0 at first, keeps the first half of a pair. */
char *put_utf16_unit(char *to, uint32_t unit, uint32_t *high_surrogate);

/* Writes `text` as a quoted JSON string, unterminated, and returns its end. */
#define JSON_TEXT_SIZE(length) (6 * (length) + 2)
char *put_json_text(char *to, const char *text);

/* Copies `text` with control characters, line ends too, spelled as \xNN. Returns `to`. */
char *text_for_terminal(char *to, size_t size, const char *text);
/* The same, valid until the end of the enclosing block. */
#define PRINTABLE(text) text_for_terminal((char[1024]){0}, 1024, (text))

/* A word of only these needs no quotes in a shell. */
#define SHELL_PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"
/* Appends a space and the word, quoted for a shell if it needs that. */
void append_shell_word(char **text, const char *word);

bool text_starts_with(const char *text, const char *start);
bool text_ends_with(const char *text, const char *end);

/* FNV-1a of the text and its NUL. `hash` is HASH_SEED, or the hash of what came before. */
#define HASH_SEED 0xcbf29ce484222325
static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    do
        hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
    while (*text++);
    return hash;
}
