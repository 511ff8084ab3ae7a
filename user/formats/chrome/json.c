#include "formats/chrome/json.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/names.h"
#include "lib/base/text.h"

#define SLOT_BITS 9
#define THOUSANDTHS_LIMIT (1LL << 61)

#define KEY_ROW(field, text) {text, field},

/* Two keys have a second spelling: Docker's, and UCP's. */
static const struct json_key {
    const char *text;
    enum field field;
} keys[] = {{"log", FIELD_MESSAGE},
            {"est_exe_time", ARG_VENDOR_ESTIMATE},
            EVENT_KEYS(KEY_ROW) ARGUMENT_KEYS(KEY_ROW)};

/* Most of a report's time goes to keys, so they are hashed and compared by their first word. */
static struct key_slot {
    uint64_t head;
    const char *text;
    uint32_t length;
    enum field field;
} slots[2][1 << SLOT_BITS];

static inline uint64_t head_of(const char *key, size_t length)
{
    uint64_t word;

    memcpy(&word, key, sizeof(word));
    return length < sizeof(word) ? word & ((1ULL << 8 * length) - 1) : word;
}

static inline struct key_slot *find_slot(const char *key, size_t length, bool in_args)
{
    uint64_t head = head_of(key, length);

    for (size_t place = (head + length) * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS);; place++) {
        struct key_slot *slot = &slots[in_args][place % COUNT_OF(slots[0])];

        if (!slot->text || (slot->head == head && slot->length == length &&
                            (length <= sizeof(head) || memcmp(slot->text, key, length) == 0)))
            return slot;
    }
}

__attribute__((constructor)) static void fill_slots(void)
{
    for (const struct json_key *key = keys; key < keys + COUNT_OF(keys); key++) {
        char padded[32] = {0};
        size_t length = strlen(key->text);

        memcpy(padded, key->text, length);
        *find_slot(padded, length, key->field >= FIRST_ARG) =
            (struct key_slot){head_of(padded, length), key->text, length, key->field};
    }
}

/* Takes what follows a backslash, and moves `*text` past it. */
static char *put_unescaped(char *to, const char **text, const char *end, uint32_t *high_surrogate)
{
    static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    char letter = *(*text)++, digits[5] = {0};
    const char *known = strchr(letters, letter);

    if (letter != 'u' || end - *text < 4) {
        *to = known ? meanings[known - letters] : letter;
        return to + 1;
    }
    memcpy(digits, *text, 4);
    *text += 4;
    return put_utf16_unit(to, strtoul(digits, NULL, 16) & 0xffff, high_surrogate);
}

/* Stops once it has written `limit` bytes, or a few more. */
static char *put_string(char *to, size_t limit, const char *text, const char *end)
{
    uint32_t high_surrogate = 0;

    for (const char *start = to; text < end && (size_t)(to - start) < limit;) {
        *to = *text++;
        to = *to == '\\' ? put_unescaped(to, &text, end, &high_surrogate) : to + 1;
    }
    return to;
}

const char *field_text(const struct fields *fields, enum field field)
{
    if (!has_field(fields, field) || fields->tokens[field].length == 0)
        return NULL;

    const char *text = fields->tokens[field].text, *end = text + fields->tokens[field].length;
    if (!memchr(text, '\\', end - text))
        return name_from_bytes(text, end - text);

    char plain[NAME_LENGTH_LIMIT + 8];
    return name_from_bytes(plain, put_string(plain, NAME_LENGTH_LIMIT, text, end) - plain);
}

const char *field_copy_text(const struct fields *fields, enum field field, char **room)
{
    struct token token = has_field(fields, field) ? fields->tokens[field] : (struct token){"", 0};
    char *text = *room;

    *room = put_string(text, ANNOTATION_TEXT_LIMIT, token.text, token.text + token.length);
    *(*room)++ = '\0';
    return text;
}

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline const char *read_digits(const char *text, uint64_t *number)
{
    for (*number = 0; is_digit(*text); text++)
        *number = 10 * *number + (*text - '0');
    return text;
}

char *field_put_message(const struct fields *fields, char *to)
{
    const struct token *token = &fields->tokens[FIELD_MESSAGE];
    const char *text = token->text, *end = text + token->length;

    if (text[-1] == '"')
        return put_string(to, SIZE_MAX, text, end);
    /* journalctl writes a line with colour escapes as an array of bytes. */
    while (text < end) {
        uint64_t byte;

        if (is_digit(*text)) {
            text = read_digits(text, &byte);
            *to++ = (char)byte;
        } else {
            text++;
        }
    }
    return to;
}

/* For what other programs make of numbers: exponents, and more decimals. */
static int64_t scaled_slowly(const struct token *token, int factor, int64_t otherwise)
{
    char *end;
    long double number = strtold(token->text, &end) * factor;

    if (end != token->text + token->length || !token->length || !(fabsl(number) < THOUSANDTHS_LIMIT))
        return otherwise;
    return llroundl(number);
}

int64_t field_integer(const struct fields *fields, enum field field, int64_t otherwise)
{
    if (!has_field(fields, field))
        return otherwise;

    const struct token *token = &fields->tokens[field];
    bool negative = token->text[0] == '-';
    uint64_t number;
    const char *end = read_digits(token->text + negative, &number);
    if (end != token->text + token->length || token->length <= negative || token->length > 20)
        return scaled_slowly(token, 1, otherwise);
    return negative ? -number : number;
}

int64_t field_thousandths(const struct fields *fields, enum field field)
{
    static const unsigned scales[] = {1000, 100, 10, 1};

    if (!has_field(fields, field))
        return 0;

    const struct token *token = &fields->tokens[field];
    uint64_t whole, fraction = 0;
    const char *point = read_digits(token->text, &whole);
    const char *end = *point == '.' ? read_digits(point + 1, &fraction) : point;
    size_t decimals = end > point ? end - point - 1 : 0;
    if (end != token->text + token->length || decimals > 3 || point - token->text > 15)
        return scaled_slowly(token, 1000, 0);
    return whole * 1000 + fraction * scales[decimals];
}

enum level {
    LEVEL_EVENT,
    LEVEL_ARGS,
    LEVEL_IGNORED
};

struct json_parser {
    struct fields *fields;
    enum json_result result;
    const char *stop;
    unsigned depth;
};

/* The functions below return what follows the thing that they parse, or this NULL. */
static const char *stop(struct json_parser *parser, const char *where, enum json_result result)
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

static inline const char *parse_string(struct json_parser *parser, const char *quote, struct token *token)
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
static inline const char *parse_word(struct json_parser *parser, const char *text, struct token *token)
{
    const char *end = text;

    while (is_in_word(*end))
        end++;
    *token = (struct token){text, end - text};
    return end > text ? end : stop(parser, text, JSON_INVALID);
}

static const char *parse_container(struct json_parser *parser, const char *text, enum level level);

static const char *parse_byte_array(struct json_parser *parser, const char *text)
{
    const char *end = parse_container(parser, text, LEVEL_IGNORED);
    size_t length = 1 + strspn(text + 1, "0123456789, \t\r\n");

    parser->fields->present[FIELD_MESSAGE] = !end || text + length + 1 == end;
    parser->fields->tokens[FIELD_MESSAGE] = (struct token){text, length};
    return end;
}

static inline const char *parse_value(struct json_parser *parser, const char *text, enum field field,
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

static inline const char *parse_member(struct json_parser *parser, const char *text, enum level level)
{
    struct token key;

    if (*text != '"')
        return stop(parser, text, JSON_INVALID);
    if (!(text = parse_string(parser, text, &key)))
        return NULL;
    if (*(text = skip_space(text)) != ':')
        return stop(parser, text, JSON_INVALID);

    enum field field =
        level == LEVEL_IGNORED ? FIELD_UNKNOWN : find_slot(key.text, key.length, level == LEVEL_ARGS)->field;
    if (field == FIELD_TRACE_EVENTS)
        return stop(parser, text, JSON_WRAPPER);
    text = skip_space(text + 1);
    if (field == FIELD_ARGS)
        parser->fields->arguments = text;
    return parse_value(parser, text, field, field == FIELD_ARGS ? LEVEL_ARGS : LEVEL_IGNORED);
}

/* An array passes its level on, since DNN 1.x's `args` is an array of one object. */
static const char *parse_container(struct json_parser *parser, const char *text, enum level level)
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
    struct json_parser parser = {.fields = fields, .result = JSON_OBJECT};

    memset(fields->present, 0, sizeof(fields->present));
    fields->arguments = NULL;

    const char *end = parse_container(&parser, *text, LEVEL_EVENT);
    *text = end ? end : parser.stop;
    return parser.result;
}

/* `member` has the key as FIELD_NAME and the value as ARG_VALUE. */
static struct argument argument_from(const struct fields *member, char **room)
{
    struct argument argument = {.key = field_copy_text(member, FIELD_NAME, room)};
    struct token value = member->tokens[ARG_VALUE];
    bool is_quoted = value.text[-1] == '"';

    if (!is_quoted && (field_is(member, ARG_VALUE, "true") || field_is(member, ARG_VALUE, "false"))) {
        argument.type = ARGUMENT_FLAG;
        argument.number = *value.text == 't';
    } else if (!is_quoted && strspn(value.text, "-0123456789") == value.length) {
        argument.number = field_integer(member, ARG_VALUE, 0);
    } else if (!is_quoted && text_ends_with(argument.key, "_us")) {
        argument.type = ARGUMENT_TIME;
        argument.number = field_time(member, ARG_VALUE);
    } else {
        argument.type = ARGUMENT_TEXT;
        argument.text = field_copy_text(member, ARG_VALUE, room);
    }
    return argument;
}

size_t field_arguments(const struct fields *fields, struct argument arguments[ANNOTATION_ARGUMENT_LIMIT],
                       char *room)
{
    struct fields member;
    struct json_parser parser = {.fields = &member};
    struct token *key = &member.tokens[FIELD_NAME];
    const char *text = fields->arguments;
    size_t count = 0;

    /* The object has been parsed once, so it is well formed. */
    member.present[FIELD_NAME] = true;
    while (text && (*text == '{' || *text == ',') && *(text = skip_space(text + 1)) == '"' &&
           count < ANNOTATION_ARGUMENT_LIMIT) {
        text = skip_space(skip_space(parse_string(&parser, text, key)) + 1);
        member.present[ARG_VALUE] = false;
        text = skip_space(parse_value(&parser, text, ARG_VALUE, LEVEL_IGNORED));

        enum field field = find_slot(key->text, key->length, true)->field;
        for (size_t i = 0; i < COUNT_OF(annotation_fields); i++)
            member.present[ARG_VALUE] &= field != annotation_fields[i].field;
        if (has_field(&member, ARG_VALUE))
            arguments[count++] = argument_from(&member, &room);
    }
    return count;
}
