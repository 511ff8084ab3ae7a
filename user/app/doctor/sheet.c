#include "app/doctor/sheet.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define MARK_WIDTH 6
#define TOPIC_WIDTH 15
#define INDENT (2 + MARK_WIDTH + TOPIC_WIDTH + 1)
#define TEXT_LIMIT 4096

void sheet_open(struct sheet *sheet, FILE *screen)
{
    *sheet = (struct sheet){.screen = screen};
    sheet->copy = open_memstream(&sheet->text, &sheet->size);
    if (!sheet->copy)
        abort();
}

void sheet_close(struct sheet *sheet)
{
    fclose(sheet->copy);
    free(sheet->text);
}

const char *sheet_text(struct sheet *sheet)
{
    fflush(sheet->copy);
    return sheet->text;
}

#define FORMAT_INTO(text, format)                         \
    do {                                                  \
        va_list arguments;                                \
        va_start(arguments, format);                      \
        vsnprintf(text, sizeof(text), format, arguments); \
        va_end(arguments);                                \
    } while (0)

void sheet_print(struct sheet *sheet, const char *format, ...)
{
    char text[TEXT_LIMIT];

    FORMAT_INTO(text, format);
    fputs(text, sheet->copy);
    fputs(text, sheet->screen);
    fflush(sheet->screen);
}

void sheet_section(struct sheet *sheet, const char *title)
{
    sheet_print(sheet, "\n%s\n", title);
}

void sheet_row(struct sheet *sheet, enum mark mark, const char *topic, const char *format, ...)
{
    static const char *const marks[] = {"", "ok", "LACK", "?"};
    char text[TEXT_LIMIT];

    FORMAT_INTO(text, format);
    sheet_print(sheet, "  %-*s%-*s %s\n", MARK_WIDTH, marks[mark], TOPIC_WIDTH, topic, text);
}

static void print_labelled(struct sheet *sheet, const char *label, const char *text)
{
    for (const char *line = text, *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        sheet_print(sheet, "%*s%.*s\n", INDENT, line == text ? label : "", (int)(end - line), line);
    }
}

void sheet_more(struct sheet *sheet, const char *format, ...)
{
    char text[TEXT_LIMIT];

    FORMAT_INTO(text, format);
    print_labelled(sheet, "", text);
}

void sheet_lack(struct sheet *sheet, const struct lack *lack)
{
    sheet_row(sheet, MARK_LACK, lack->topic, "%s", lack->state);
    print_labelled(sheet, "Lost: ", lack->lost);
    print_labelled(sheet, "Mend: ", lack->mend);
}

void sheet_check(struct sheet *sheet, bool is_well, const char *fine, const struct lack *lack)
{
    if (is_well)
        sheet_row(sheet, MARK_OK, lack->topic, "%s", fine);
    else
        sheet_lack(sheet, lack);
}
