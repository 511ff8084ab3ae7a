#include "formats/read/scanner.h"

#include <ctype.h>

#include "formats/read/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define PREFIX_LIMIT 512
#define NOT_A_TRACE "\n  No trace or vendor's log does; check that this is the right file."

static void refuse_nesting(struct scanner *scanner)
{
    say("%s has nesting deeper than the limit of %d levels." NOT_A_TRACE, PRINTABLE(scanner->input->name),
        NESTING_LIMIT);
    scanner->failed = true;
}

void scanner_init(struct scanner *scanner, struct input *input)
{
    unsigned depth = 0;

    *scanner = (struct scanner){.input = input, .line = input->text, .next = input->text};
    for (const char *text = input->text; *text && strchr("[ \t\r\n", *text); text++)
        depth += *text == '[';
    if (depth > NESTING_LIMIT)
        refuse_nesting(scanner);
}

static const char *last_line_of(const char *text, const char *end)
{
    const char *line_end = memrchr(text, '\n', end - text);

    line_end = line_end ? line_end : memrchr(text, '\r', end - text);
    return line_end ? line_end + 1 : text;
}

static void keep_latest(struct scanner *scanner)
{
    struct token *latest = &scanner->latest;

    if (latest->length > sizeof(scanner->kept))
        latest->length = 0;
    if (latest->length)
        latest->text = memmove(scanner->kept, latest->text, latest->length);
}

/* Where the line of the object at `next` starts, or the text after the latest event if that is nearer. */
static const char *line_start(const struct scanner *scanner)
{
    const char *from = scanner->next - MIN(scanner->next - scanner->line, PREFIX_LIMIT);
    const char *line_end = memrchr(from, '\n', scanner->next - from);

    return line_end ? line_end + 1 : from;
}

/* Reads on, and keeps the line that `next` is in. */
static void refill(struct scanner *scanner)
{
    struct input *input = scanner->input;
    const char *line = last_line_of(scanner->line, scanner->next);
    size_t place = scanner->next - line;

    if (input->end - line <= LINE_LIMIT) {
        keep_latest(scanner);
        input_refill(input, line);
        scanner->line = input->text;
        scanner->next = input->text + place;
        scanner->failed = input->failed;
    } else if (last_line_of(line, input->end) > input->end - LINE_LIMIT) {
        /* A brace in the program's own output that never closes, or a large object that is no event. */
        scanner->line = ++scanner->next;
    } else {
        say("%s has a line longer than the limit of %s." NOT_A_TRACE, PRINTABLE(input->name),
            format_size(LINE_LIMIT).text);
        scanner->failed = true;
    }
}

/* `stop` is where the parse of the object at `next` failed. */
static void skip_damage(struct scanner *scanner, const struct fields *fields, const char *stop)
{
    const char *end = scanner->input->end;
    bool is_event = has_field(fields, FIELD_PHASE) || has_field(fields, ARG_CORE_ID);

    if (stop + strspn(stop, "\r\n") == end &&
        (is_event || scanner->next[1] == '"' || scanner->next + 1 == end))
        scanner->cut = true;
    else
        damage_count_broken(&scanner->damage,
                            &(struct broken_object){line_start(scanner), scanner->next, stop, fields});
    scanner->next++;
}

/* Such as NaN or "n/a", which would otherwise count as 0. */
static bool has_unreadable_time(const struct fields *fields)
{
    static const enum field times[] = {FIELD_TIME, FIELD_DURATION, ARG_LATENCY};

    for (size_t i = 0; i < COUNT_OF(times); i++) {
        if (has_field(fields, times[i]) && !isdigit((unsigned char)fields->tokens[times[i]].text[0]))
            return true;
    }
    return false;
}

/* Replaces an entry of a JSON log by the line that it holds, which is shorter. That line is scanned next. */
static void unwrap_entry(struct scanner *scanner, const struct fields *fields, const char *stop)
{
    char *start = scanner->input->text + (scanner->next - scanner->input->text);
    char *end = strip_escapes(&(char){0}, start, field_put_message(fields, start));

    memset(end, '\n', stop - end);
    scanner->line = start;
}

/* False for an event that is of no use: it is damaged, or its line is doubled. */
static bool accept_event(struct scanner *scanner, const struct fields *fields, const char *stop)
{
    struct token before = scanner->latest, event = {scanner->next, stop - scanner->next};

    if (has_unreadable_time(fields)) {
        scanner->damage.broken++;
        return false;
    }
    damage_count_whole(&scanner->damage, fields, stop - line_start(scanner));
    scanner->latest = event;
    return event.length != before.length || memcmp(event.text, before.text, event.length) != 0;
}

/* Lines that are all cut where a value would begin seem to nest, each in the one before. */
static bool is_cut_after_opening(const struct scanner *scanner, const struct fields *fields, const char *stop)
{
    return (scanner->damage.cut || has_field(fields, FIELD_PHASE) || has_field(fields, ARG_CORE_ID)) &&
           memchr(scanner->next, '\n', stop - scanner->next);
}

static bool take_object(struct scanner *scanner, struct fields *fields)
{
    const char *stop = scanner->next;
    enum json_result result = json_parse_event(&stop, fields);
    bool is_event = result == JSON_OBJECT && has_field(fields, FIELD_PHASE);

    if (result == JSON_TOO_DEEP && is_cut_after_opening(scanner, fields, stop)) {
        skip_damage(scanner, fields, stop);
    } else if (result == JSON_TOO_DEEP) {
        refuse_nesting(scanner);
    } else if (result == JSON_OBJECT && !is_event && has_field(fields, FIELD_MESSAGE)) {
        unwrap_entry(scanner, fields, stop);
    } else if (result == JSON_OBJECT && !is_event) {
        /* The program's own braces can happen to enclose events. */
        scanner->next++;
    } else if (result != JSON_INVALID) {
        scanner->cut = false;
        is_event = is_event && accept_event(scanner, fields, stop);
        scanner->prefix = (struct token){scanner->line, scanner->next - scanner->line};
        scanner->line = scanner->next = stop;
    } else if (stop == scanner->input->end && !scanner->input->ended) {
        refill(scanner);
    } else {
        skip_damage(scanner, fields, stop);
    }
    return is_event;
}

bool scanner_next(struct scanner *scanner, struct fields *fields)
{
    const struct input *input = scanner->input;

    while (!scanner->failed && !damage_is_fatal(&scanner->damage)) {
        const char *brace = memchr(scanner->next, '{', input->end - scanner->next);

        scanner->next = brace ? brace : input->end;
        if (brace && take_object(scanner, fields))
            return true;
        if (!brace && input->ended)
            break;
        if (!brace)
            refill(scanner);
    }
    return false;
}
