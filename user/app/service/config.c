#include "app/service/config.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

#define PAIR_LIMIT 2048
#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct config_parser {
    struct settings *settings;
    const struct other_keys *others;
    char model[PAIR_LIMIT]; /* the section's pattern; empty outside one */
    char error[1024];
};

#define FAIL(parser, ...) snprintf((parser)->error, sizeof((parser)->error), __VA_ARGS__)

static char *trim(char *text)
{
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
        text[--length] = 0;
    return text + strspn(text, " \t");
}

static bool is_comment_or_nothing(const char *text)
{
    return strchr("#;", text[strspn(text, " \t")]);
}

/* Removes quotes and a comment. Returns NULL if a quote is not closed, or if more text follows it. */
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

static void take_section(struct config_parser *parser, char *line)
{
    char *end = strchr(line, ']');

    while (end && !is_comment_or_nothing(end + 1))
        end = strchr(end + 1, ']');
    if (!end) {
        FAIL(parser, "%.80s: a section's line must end with ].", line);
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
        FAIL(parser, "there is no section [%.80s]. Write [model NAME], or [bputraced] for the general keys.",
             name);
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

static void set(struct config_parser *parser, const char *written, const char *key, const char *value)
{
    const struct option_spec *setting = option_find(setting_options, key);
    const char *expected = NULL;

    if (*parser->model && !(setting && setting_is_for_models(setting)))
        FAIL(parser,
             "%.80s is not a key for a model. Those are slow, stuck, silent, errors and deaths. "
             "General keys go above the first section, or under [bputraced].",
             written);
    else if (*parser->model)
        expected = settings_override(parser->settings, parser->model, setting, value);
    else if (setting)
        expected = option_set(setting, parser->settings, value);
    else if (!parser->others->set(parser->others->context, key, value, &expected))
        FAIL(parser, "there is no key %.80s. The keys are the long options of bputraced --help.", written);
    if (expected)
        FAIL(parser, "%.80s takes %s, not \"%.80s\".", written, expected, value);
}

static int take_pair(void *context, const char *section, const char *name, const char *text)
{
    struct config_parser *parser = context;
    char *key = copy_text(name), *value = copy_text(text ? text : ""), *unquoted;

    (void)section;
    if (!text)
        FAIL(parser, "%.80s: write a line as key = value.", name);
    else if (strlen(key) + strlen(value) >= PAIR_LIMIT)
        FAIL(parser, "%.20s: the line is longer than %d bytes.", name, PAIR_LIMIT);
    else if (!*key && *value == '[')
        take_section(parser, value);
    else if ((unquoted = unquote(value)))
        set(parser, name, plain_key(key), unquoted);
    else
        FAIL(parser, "%.80s: the quotes must enclose the whole value.", name);
    free(key);
    free(value);
    return !*parser->error;
}

/*
 * Returns a copy with LF line ends and plain spaces. inih would cut a section's name at 49 bytes or at its
 * first ], and patterns need more. So "[name]" becomes "=[name]", which inih passes on whole, with no key.
 */
static char *prepare_for_inih(const char *text, size_t size)
{
    char *original = allocate(size + 1), *copy = allocate(2 * size + 1), *to = copy;
    const char *from = memcpy(original, text, size);
    bool at_line_start = true;

    for (from += text_starts_with(from, BOM) ? strlen(BOM) : 0; *from; from++, to++) {
        if (*from == '[' && at_line_start)
            *to++ = '=';
        *to = *from == '\r' ? '\n' : text_starts_with(from, NO_BREAK_SPACE) ? ' ' : *from;
        if (text_starts_with(from, NO_BREAK_SPACE))
            *++to = ' ';
        from += text_starts_with(from, NO_BREAK_SPACE) || text_starts_with(from, "\r\n");
        at_line_start = *to == '\n' || (at_line_start && isspace((unsigned char)*to));
    }
    free(original);
    return copy;
}

char *config_parse(const char *name, const char *text, size_t size, struct settings *settings,
                   const struct other_keys *others)
{
    struct config_parser parser = {.settings = settings, .others = others};
    char *prepared = prepare_for_inih(text, size);
    int line = 1;

    ini_max_line = strlen(prepared) + 3;
    ini_allow_inline_comments = false; /* inih would find them inside quotes too */
    ini_allow_multiline = false;
    ini_allow_no_value = ini_stop_on_first_error = true;
    if (memchr(text, 0, size)) {
        for (const char *next = prepared; *next; next++)
            line += *next == '\n';
        FAIL(&parser, "this is not plain text. Save the file as UTF-8.");
    } else {
        line = ini_parse_string(prepared, take_pair, &parser);
    }
    free(prepared);
    return line ? format_text("%s:%d: %s", PRINTABLE(name), line, PRINTABLE(parser.error)) : NULL;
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
