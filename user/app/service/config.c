#include "app/service/config.h"

#include <ctype.h>
#include <ini.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

#define LINE_LIMIT 2048
#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct parser {
    const char *name, *next, *end;
    struct settings *settings;
    const struct other_keys *others;
    int line;
    char text[LINE_LIMIT];  /* of that line */
    char model[LINE_LIMIT]; /* the section's pattern; empty outside one */
    char *error;
};

static void fail(struct parser *parser, const char *format, ...) PRINTF_LIKE(2);

static void fail(struct parser *parser, const char *format, ...)
{
    char message[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    parser->error = format_text("%s:%d: %s", PRINTABLE(parser->name), parser->line, PRINTABLE(message));
}

static char *trim(char *text)
{
    for (char *space; (space = strstr(text, NO_BREAK_SPACE));)
        memset(space, ' ', strlen(NO_BREAK_SPACE));
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
        text[--length] = 0;
    return text + strspn(text, " \t");
}

static bool is_comment_or_nothing(const char *text)
{
    return strchr("#;", text[strspn(text, " \t")]);
}

/* Takes off the quotes and a comment. NULL if a quote is not closed, or more follows it. */
static char *unquote(char *text)
{
    static const char *const quotes[][2] = {
        {"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}};

    for (size_t i = 0; i < COUNT_OF(quotes); i++) {
        if (!text_starts_with(text, quotes[i][0]))
            continue;
        text += strlen(quotes[i][0]);

        char *end = strstr(text, quotes[i][1]);
        if (!end || !is_comment_or_nothing(end + strlen(quotes[i][1])))
            return NULL;
        *end = 0;
        return trim(text);
    }
    for (char *next = text; *next; next++) {
        if (strchr("#;", *next) && (next == text || isblank((unsigned char)next[-1]))) {
            *next = 0;
            break;
        }
    }
    return trim(text);
}

/* inih would cut a section's name at 49 bytes, and says nothing of an empty section. */
static void take_section(struct parser *parser, char *line)
{
    char *end = strchr(line, ']');

    while (end && !is_comment_or_nothing(end + 1))
        end = strchr(end + 1, ']');
    if (!end) {
        fail(parser, "%.80s: a section's line must end with ].", line);
        return;
    }
    *end = 0;

    char *name = trim(line + 1);
    bool is_model = strncasecmp(name, "model", 5) == 0 && name[5] && strchr(" \t:.", name[5]);
    const char *pattern = is_model ? unquote(trim(name + 6)) : NULL;
    if (pattern && *pattern)
        snprintf(parser->model, sizeof(parser->model), "%s", pattern);
    else if (strcasecmp(name, "bputraced") == 0)
        parser->model[0] = 0;
    else
        fail(parser, "there is no section [%.80s]. Write [model NAME], or [bputraced] for the general keys.",
             name);
}

/* Copies the next line to `text`. It may end in LF, CRLF or CR. */
static void cut_line(struct parser *parser)
{
    const char *start = parser->next, *end = start;

    while (end < parser->end && *end != '\n' && *end != '\r')
        end++;
    parser->next = end + (parser->end - end >= 2 && memcmp(end, "\r\n", 2) == 0 ? 2 : end < parser->end);
    parser->line++;
    *(char *)mempcpy(parser->text, start, MIN(end - start, LINE_LIMIT - 1)) = 0;
    if (memchr(start, 0, end - start))
        fail(parser, "this is not plain text. Save the file as UTF-8.");
    else if (end - start >= LINE_LIMIT - 1 && !is_comment_or_nothing(parser->text))
        fail(parser, "%.20s...: the line is longer than %d bytes.", parser->text, LINE_LIMIT - 2);
}

/* inih gets its lines from here, since it neither tells their numbers nor notices one that is too long. */
static char *read_line(char *to, int size, void *context)
{
    struct parser *parser = context;

    if (parser->error || parser->next == parser->end)
        return NULL;
    cut_line(parser);

    char *line = trim(parser->text);
    if (!parser->error && *line == '[')
        take_section(parser, line);
    snprintf(to, size, "%s", *line == '[' || is_comment_or_nothing(line) ? "" : line);
    return parser->error ? NULL : to;
}

/* "Out_Dir", "out dir" and "--out-dir" are all "out-dir". */
static const char *plain_key(char *key)
{
    char *plain = unquote(trim(key));

    if (!plain)
        return key;
    for (char *next = plain; *next; next++)
        *next = strchr("_ ", *next) ? '-' : tolower((unsigned char)*next);
    return plain + strspn(plain, "-");
}

static void set(struct parser *parser, const char *written, const char *key, const char *value)
{
    const struct setting *setting = setting_find(key);
    const char *expected = NULL;

    if (*parser->model && !(setting && setting_is_for_models(setting)))
        fail(parser,
             "%.80s is no key for a model: those are slow, stuck, silent, errors and deaths. "
             "General keys go above the first section, or under [bputraced].",
             written);
    else if (*parser->model)
        expected = settings_override(parser->settings, parser->model, setting, value);
    else if (setting)
        expected = settings_set(parser->settings, setting, value);
    else if (!parser->others->set(parser->others->context, key, value, &expected))
        fail(parser, "there is no key %.80s. The keys are the long options of bputraced --help.", written);
    if (expected)
        fail(parser, "%.80s takes %s, not \"%.80s\".", written, expected, value);
}

static int take_pair(void *context, const char *section, const char *name, const char *text)
{
    struct parser *parser = context;
    char key[LINE_LIMIT], quoted[LINE_LIMIT];

    (void)section;
    snprintf(key, LINE_LIMIT, "%s", name);
    snprintf(quoted, LINE_LIMIT, "%s", text);

    const char *value = unquote(quoted);
    if (value)
        set(parser, name, plain_key(key), value);
    else
        fail(parser, "%.80s: the quotes must enclose the whole value.", name);
    return !parser->error;
}

char *config_parse(const char *name, const char *text, size_t size, struct settings *settings,
                   const struct other_keys *others)
{
    struct parser parser = {
        .name = name, .next = text, .end = text + size, .settings = settings, .others = others};

    if (size >= strlen(BOM) && memcmp(text, BOM, strlen(BOM)) == 0)
        parser.next += strlen(BOM);
    ini_max_line = LINE_LIMIT;
    ini_allow_inline_comments = false; /* it would find them inside quotes */
    ini_allow_multiline = false;
    ini_stop_on_first_error = true;
    if (ini_parse_stream(read_line, &parser, take_pair, &parser) != 0 && !parser.error)
        fail(&parser, "%.80s: write a line as key = value.", trim(parser.text));
    return parser.error;
}

char *config_read(const char *path, struct settings *settings, const struct other_keys *others)
{
    char *text = allocate(CONFIG_SIZE_LIMIT), *error;
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, CONFIG_SIZE_LIMIT, file) : 0;

    if (!file || ferror(file))
        error = format_text("cannot read the configuration %s: %m.", PRINTABLE(path));
    else if (size == CONFIG_SIZE_LIMIT)
        error = format_text("%s is too large for a configuration.", PRINTABLE(path));
    else
        error = config_parse(path, text, size, settings, others);
    if (file)
        fclose(file);
    free(text);
    return error;
}
