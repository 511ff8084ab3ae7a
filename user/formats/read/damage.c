#include "formats/read/damage.h"

#include <unistr.h>

#include "formats/read/json.h"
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

void damage_count_whole(struct damage *damage, const struct fields *fields, size_t line_length)
{
    const struct token *model = &fields->tokens[ARG_DESC];

    damage->whole++;
    damage->longest_whole = MAX(damage->longest_whole, line_length);
    if (has_field(fields, ARG_DESC) && u8_check((const uint8_t *)model->text, model->length))
        damage->has_bad_name = true;
}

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

void damage_count_broken(struct damage *damage, const struct broken_object *object)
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
