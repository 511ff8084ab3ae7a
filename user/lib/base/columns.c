#include "lib/base/columns.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"

static char *printable_copy(const char *text)
{
    size_t size = 4 * strlen(text) + 8;

    return text_for_terminal(allocate(size), size, text);
}

/* Chinese, Japanese and Korean characters, and emoji, take two columns. */
static size_t character_width(const char *text)
{
    unsigned char first = *text;

    return (first >= 0xe3 && first <= 0xed) || first >= 0xf0 ? 2 : 1;
}

static size_t width_of(const char *text, size_t length)
{
    size_t width = 0;

    for (const char *next = text; next < text + length; next += utf8_length(next))
        width += character_width(next);
    return width;
}

size_t printed_width(const char *text)
{
    char *safe = printable_copy(text);
    size_t width = width_of(safe, strlen(safe));

    free(safe);
    return width;
}

void print_folded(FILE *to, const char *text, size_t column, size_t indent)
{
    char *safe = printable_copy(text);

    for (const char *word = safe; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " "), width = width_of(word, length);

        if (word > safe && column + 1 + width >= PAGE_WIDTH)
            column = fprintf(to, "\n%*s", (int)indent, "") - 1;
        else if (word > safe)
            column += fprintf(to, " ");
        fwrite(word, 1, length, to);
        column += width;
        word += length;
    }
    fputc('\n', to);
    free(safe);
}

void print_and_free(FILE *to, const char *label, char *text)
{
    if (!text)
        return;
    fputs(label, to);
    print_folded(to, text, strlen(label), strlen(label));
    free(text);
}

void print_cell(FILE *to, const char *text, size_t width)
{
    char *safe = printable_copy(text);
    size_t left = width_of(safe, strlen(safe)), used = 0;
    bool cut = false;

    /* Models' names often differ only at their ends. */
    for (const char *next = safe; *next; next += utf8_length(next)) {
        size_t own = character_width(next);

        if (used + left <= width || (!cut && used + own <= width / 2)) {
            fwrite(next, 1, utf8_length(next), to);
            used += own;
        } else if (!cut) {
            used += fprintf(to, "~");
            cut = true;
        }
        left -= own;
    }
    fprintf(to, "%*s", (int)elapsed(used, width), "");
    free(safe);
}
