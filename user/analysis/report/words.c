#include "analysis/report/words.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"

static struct short_text short_printf(const char *format, ...) PRINTF_LIKE(1);

static struct short_text short_printf(const char *format, ...)
{
    struct short_text result;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(result.text, sizeof(result.text), format, arguments);
    va_end(arguments);
    return result;
}

struct short_text format_figure(double value)
{
    return short_printf("%.*f", value >= 99.95 || value == 0 ? 0 : value >= 0.995 ? 1 : 2, value);
}

struct short_text format_time(double ns)
{
    if (ns < 999.5 * NS_PER_US)
        return short_printf("%.0f us", ns / NS_PER_US);
    if (ns < 999.5 * NS_PER_MS)
        return short_printf("%s ms", format_figure(ns / NS_PER_MS).text);
    return short_printf("%s s", format_figure(ns / NS_PER_S).text);
}

struct short_text format_percent(double percent)
{
    return short_printf("%.*f%%", percent >= 0.05 && percent < 0.95, percent);
}

struct short_text format_time_of_day(uint64_t epoch_ns)
{
    return short_printf("%.12s", format_wall_clock(epoch_ns).text + strlen("2000-01-01T"));
}

struct short_text format_counted(uint64_t count, const char *one, const char *many)
{
    return short_printf("%s %s", format_count(count).text, count == 1 ? one : many);
}

void text_append(char **text, const char *format, ...)
{
    size_t used = *text ? strlen(*text) : 0;
    va_list arguments;

    va_start(arguments, format);
    size_t size = vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    *text = reallocate(*text, used + size, 1);
    va_start(arguments, format);
    vsnprintf(*text + used, size, format, arguments);
    va_end(arguments);
}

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
