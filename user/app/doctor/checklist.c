#include "app/doctor/checklist.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define MARK_WIDTH 6
#define TOPIC_WIDTH 15
#define INDENT (2 + MARK_WIDTH + TOPIC_WIDTH + 1)
#define TEXT_LIMIT 4096

void checklist_open(struct checklist *list, FILE *screen)
{
    *list = (struct checklist){.screen = screen};
    list->copy = open_memstream(&list->text, &list->size);
    if (!list->copy)
        abort();
}

void checklist_close(struct checklist *list)
{
    fclose(list->copy);
    free(list->text);
}

const char *checklist_text(struct checklist *list)
{
    fflush(list->copy);
    return list->text;
}

#define FORMAT_INTO(text, format)                         \
    do {                                                  \
        va_list arguments;                                \
        va_start(arguments, format);                      \
        vsnprintf(text, sizeof(text), format, arguments); \
        va_end(arguments);                                \
    } while (0)

void checklist_print(struct checklist *list, const char *format, ...)
{
    char text[TEXT_LIMIT];

    FORMAT_INTO(text, format);
    fputs(text, list->copy);
    fputs(text, list->screen);
    fflush(list->screen);
}

void checklist_section(struct checklist *list, const char *title)
{
    checklist_print(list, "\n%s\n", title);
}

void checklist_row(struct checklist *list, enum mark mark, const char *topic, const char *format, ...)
{
    static const char *const marks[] = {"", "ok", "LACK", "?"};
    char text[TEXT_LIMIT];

    FORMAT_INTO(text, format);
    checklist_print(list, "  %-*s%-*s %s\n", MARK_WIDTH, marks[mark], TOPIC_WIDTH, topic, text);
}

static void print_labelled(struct checklist *list, const char *label, const char *text)
{
    for (const char *line = text, *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        checklist_print(list, "%*s%.*s\n", INDENT, line == text ? label : "", (int)(end - line), line);
    }
}

void checklist_more(struct checklist *list, const char *format, ...)
{
    char text[TEXT_LIMIT];

    FORMAT_INTO(text, format);
    print_labelled(list, "", text);
}

void checklist_problem(struct checklist *list, const struct problem *problem)
{
    checklist_row(list, MARK_PROBLEM, problem->topic, "%s", problem->state);
    print_labelled(list, "Lost: ", problem->lost);
    print_labelled(list, "Fix:  ", problem->fix);
}

void checklist_check(struct checklist *list, bool is_ok, const char *fine, const struct problem *problem)
{
    if (is_ok)
        checklist_row(list, MARK_OK, problem->topic, "%s", fine);
    else
        checklist_problem(list, problem);
}
