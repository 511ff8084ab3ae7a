#include "formats/read/json.h"

enum level {
    LEVEL_EVENT,
    LEVEL_ARGS,
    LEVEL_IGNORED
};

struct parser {
    struct fields *fields;
    enum json_result result;
    const char *stop;
    unsigned depth;
};

/* The functions below return what follows the thing that they parse, or this NULL. */
static const char *stop(struct parser *parser, const char *where, enum json_result result)
{
    parser->stop = where;
    parser->result = result;
    return NULL;
}

static inline const char *skip_space(const char *text)
{
    while ((unsigned char)*text <= ' ' && (*text == ' ' || *text == '\n' || *text == '\r' || *text == '\t'))
        text++;
    return text;
}

/* The next quote, backslash or control character, a word at a time. */
static inline const char *find_special(const char *text)
{
    const uint64_t ones = 0x0101010101010101;

    for (uint64_t word;; text += sizeof(word)) {
        memcpy(&word, text, sizeof(word));

        uint64_t borrows = ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) | (word - ones * ' ');
        uint64_t found = borrows & ~word & ones * 0x80;
        if (found)
            return text + __builtin_ctzll(found) / 8;
    }
}

static inline const char *parse_string(struct parser *parser, const char *quote, struct token *token)
{
    const char *text = find_special(quote + 1);

    while (*text != '"') {
        text += *text == '\\';
        if (*text == '\0' || *text == '\n')
            return stop(parser, text, JSON_INVALID);
        text = find_special(text + 1);
    }
    *token = (struct token){quote + 1, text - quote - 1};
    return text + 1;
}

static inline bool is_in_word(unsigned char byte)
{
    return (byte >= '-' && byte <= '9') || ((byte | ' ') >= 'a' && (byte | ' ') <= 'z') || byte == '+';
}

/* A number, true, false or null. Whoever converts it checks it. */
static inline const char *parse_word(struct parser *parser, const char *text, struct token *token)
{
    const char *end = text;

    while (is_in_word(*end))
        end++;
    *token = (struct token){text, end - text};
    return end > text ? end : stop(parser, text, JSON_INVALID);
}

static const char *parse_container(struct parser *parser, const char *text, enum level level);

static const char *parse_byte_array(struct parser *parser, const char *text)
{
    const char *end = parse_container(parser, text, LEVEL_IGNORED);
    size_t length = 1 + strspn(text + 1, "0123456789, \t\r\n");

    parser->fields->present[FIELD_MESSAGE] = !end || text + length + 1 == end;
    parser->fields->tokens[FIELD_MESSAGE] = (struct token){text, length};
    return end;
}

static inline const char *parse_value(struct parser *parser, const char *text, enum field field,
                                      enum level level)
{
    struct token *token = &parser->fields->tokens[field];

    if (*text == '[' && field == FIELD_MESSAGE)
        return parse_byte_array(parser, text);
    if (*text == '{' || *text == '[')
        return parse_container(parser, text, level);
    parser->fields->present[field] = *text != 'n';
    return *text == '"' ? parse_string(parser, text, token) : parse_word(parser, text, token);
}

static inline const char *parse_member(struct parser *parser, const char *text, enum level level)
{
    struct token key;

    if (*text != '"')
        return stop(parser, text, JSON_INVALID);
    if (!(text = parse_string(parser, text, &key)))
        return NULL;
    if (*(text = skip_space(text)) != ':')
        return stop(parser, text, JSON_INVALID);

    enum field field =
        level == LEVEL_IGNORED ? FIELD_UNKNOWN : field_named(key.text, key.length, level == LEVEL_ARGS);
    if (field == FIELD_TRACE_EVENTS)
        return stop(parser, text, JSON_WRAPPER);
    return parse_value(parser, skip_space(text + 1), field, field == FIELD_ARGS ? LEVEL_ARGS : LEVEL_IGNORED);
}

/* An array passes its level on, since DNN 1.x's `args` is an array of one object. */
static const char *parse_container(struct parser *parser, const char *text, enum level level)
{
    char closer = *text == '{' ? '}' : ']';

    if (++parser->depth > NESTING_LIMIT)
        return stop(parser, text, JSON_TOO_DEEP);
    for (text = skip_space(text + 1); *text != closer;) {
        text = closer == '}' ? parse_member(parser, text, level)
                             : parse_value(parser, text, FIELD_UNKNOWN, level);
        if (!text)
            return NULL;
        if (*(text = skip_space(text)) == ',')
            text = skip_space(text + 1);
        else if (*text != closer)
            return stop(parser, text, JSON_INVALID);
    }
    parser->depth--;
    return text + 1;
}

enum json_result json_parse_event(const char **text, struct fields *fields)
{
    struct parser parser = {.fields = fields, .result = JSON_OBJECT};

    memset(fields->present, 0, sizeof(fields->present));

    const char *end = parse_container(&parser, *text, LEVEL_EVENT);
    *text = end ? end : parser.stop;
    return parser.result;
}
