#include "formats/chrome/scanner.h"

#include <ctype.h>
#include <unistr.h>

#include "formats/chrome/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

/* A program that is killed leaves a broken line. More than this is a fault of the whole copy. */
#define TOLERATED_LINES 2
#define TOLERATED_ONE_IN 1000
/* Lines that were cut at one width differ by the colour escapes that we took out. */
#define WIDTH_SLACK 12
#define JOINED_SIZE 4096
#define JOIN_ATTEMPTS 100
#define USE_THE_ORIGINAL "\n  Use the file that the program wrote, not a copy from a terminal or a pager."
#define PREFIX_LIMIT 512
#define NOT_A_TRACE "\n  No trace or vendor's log does; check that this is the right file."

/* An object that did not parse. */
struct broken_object {
    const char *line, *start;
    const char *stop; /* where the parse failed */
    const struct fields *fields;
};

static bool is_line_end(char character)
{
    return character == '\n' || character == '\r';
}

/* Copies the text without its line ends. The rest of `to` stays as it is. */
static void join_lines(char *to, size_t size, const char *text)
{
    for (const char *limit = text + 4 * size; *text && text < limit && size; text++) {
        if (!is_line_end(*text)) {
            *to++ = *text;
            size--;
        }
    }
}

static bool begins_as_event(const struct broken_object *object)
{
    static const char *const heads[] = {"{\"name\":\"", "{\"args\":[{", "{\"ph\":\"", "{\"log\":\"", "{\"__"};
    char head[16] = {0};

    if (has_field(object->fields, FIELD_PHASE) || has_field(object->fields, FIELD_JOURNAL_CURSOR))
        return true;
    if (has_field(object->fields, ARG_CORE_ID) && text_starts_with(object->start, "{\"args\""))
        return true;
    /* Text that is broken in the middle of a line, and has no key of an event, is the program's own. */
    if (!is_line_end(*object->stop) && !is_line_end(object->stop[-1]) && !is_line_end(object->stop[1]))
        return false;
    join_lines(head, sizeof(head) - 1, object->start);
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        if (text_starts_with(head, heads[i]))
            return true;
    }
    return has_field(object->fields, FIELD_MESSAGE);
}

/* The joined event is not used: a terminal drops the spaces at a line's end, and some keys have spaces. */
static bool is_whole_when_joined(const char *start)
{
    char joined[JOINED_SIZE + 2 * sizeof(uint64_t)] = {0};
    const char *text = joined;
    struct fields fields;

    join_lines(joined, JOINED_SIZE, start);
    return json_parse_event(&text, &fields) == JSON_OBJECT &&
           (has_field(&fields, FIELD_PHASE) || has_field(&fields, FIELD_MESSAGE));
}

/* Passes over what did not begin as an event or a log entry: the program may print anything. */
static void damage_count_broken(struct damage *damage, const struct broken_object *object)
{
    /* The start of an object in UTF-16 or UTF-32. */
    if (memcmp(object->start, "{\0\"\0", 4) == 0 || memcmp(object->start, "{\0\0\0\"\0", 6) == 0)
        damage->has_wide_text = true;
    if (!begins_as_event(object))
        return;
    if (damage->broken++ < JOIN_ATTEMPTS && is_whole_when_joined(object->start))
        damage->is_wrapped = true;

    const char *line_end = memchr(object->start, '\n', object->stop + 1 - object->start);
    if (line_end) {
        size_t length = line_end - object->line;

        damage->shortest_cut = damage->cut++ ? MIN(damage->shortest_cut, length) : length;
    }
}

/* However few they are, the longest lines are all of one kind, such as those of one model. */
static bool is_cut_at_a_width(const struct damage *damage)
{
    return damage->cut > 1 && damage->shortest_cut + WIDTH_SLACK >= damage->longest_whole;
}

bool damage_refuse(const struct damage *damage, const char *name)
{
    bool are_many = damage->broken > MAX(TOLERATED_LINES, damage->whole / TOLERATED_ONE_IN);

    if (damage->has_wide_text)
        say("%s has UTF-16 or UTF-32 text, but no byte order mark at its start.\n"
            "  Save each part as UTF-8 before you join them: iconv -f UTF-16LE -t UTF-8",
            PRINTABLE(name));
    else if (damage->is_wrapped)
        say("%s has wrapped lines: an event goes on in the next line." USE_THE_ORIGINAL, PRINTABLE(name));
    else if (is_cut_at_a_width(damage) || (are_many && damage->cut > damage->broken / 2))
        say("%s has %s lines that are cut inside an event." USE_THE_ORIGINAL, PRINTABLE(name),
            format_count(damage->cut).text);
    else if (are_many)
        say("%s has %s damaged lines, too many for a true result.\n"
            "  Check that no lines were cut, and that no other output is mixed into them.",
            PRINTABLE(name), format_count(damage->broken).text);
    else
        return false;
    return true;
}

void damage_warn(const struct damage *damage, const char *name)
{
    if (damage->broken)
        say("warning: %s has %s damaged line%s, left out.\n  A task that lost a line may be shown wrongly.",
            PRINTABLE(name), format_count(damage->broken).text, damage->broken == 1 ? "" : "s");
    if (damage->has_bad_name)
        say("warning: %s has a model name that is not UTF-8, so it is shown wrongly.\n"
            "  If the file is in another encoding, convert it: iconv -f GBK -t UTF-8",
            PRINTABLE(name));
}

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
    } else if (scanner->next < input->end && last_line_of(line, input->end) > input->end - LINE_LIMIT) {
        /* A brace in the program's own output that never closes, or a large object that is no event. */
        scanner->line = ++scanner->next;
    } else {
        say("%s has a line longer than the limit of %s%s." NOT_A_TRACE, PRINTABLE(input->name),
            format_size(LINE_LIMIT).text, gzdirect(input->file) ? "" : ", or its gzip data is damaged");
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
    const struct token *model = &fields->tokens[ARG_DESC];
    struct damage *damage = &scanner->damage;

    if (has_unreadable_time(fields)) {
        damage->broken++;
        return false;
    }
    damage->whole++;
    damage->longest_whole = MAX(damage->longest_whole, (size_t)(stop - line_start(scanner)));
    if (has_field(fields, ARG_DESC) && u8_check((const uint8_t *)model->text, model->length))
        damage->has_bad_name = true;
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

    if (result == JSON_TOO_DEEP) {
        if (is_cut_after_opening(scanner, fields, stop))
            skip_damage(scanner, fields, stop);
        else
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

    while (!scanner->failed && !scanner->damage.is_wrapped && !scanner->damage.has_wide_text) {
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
