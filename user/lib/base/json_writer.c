#include "lib/base/json_writer.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/memory.h"
#include "lib/base/put.h"
#include "lib/base/text.h"

#define NUMBER_SIZE 32

static void write_text(FILE *to, const char *text)
{
    char *quoted = allocate(JSON_TEXT_SIZE(strlen(text)) + 1);

    fwrite(quoted, 1, put_json_text(quoted, text) - quoted, to);
    free(quoted);
}

static void begin_member(struct json_writer *json, const char *key)
{
    if (json->has_member)
        fputc(',', json->to);
    if (json->depth > 0 && json->depth <= json->folded_levels)
        fprintf(json->to, "\n%*s", 2 * json->depth, "");
    else if (json->has_member)
        fputc(' ', json->to);
    if (key) {
        write_text(json->to, key);
        fputs(": ", json->to);
    }
    json->has_member = true;
}

void json_open(struct json_writer *json, const char *key, char bracket)
{
    begin_member(json, key);
    fputc(bracket, json->to);
    json->depth++;
    json->has_member = false;
}

void json_close(struct json_writer *json, char bracket)
{
    if (json->depth-- <= json->folded_levels && json->has_member)
        fprintf(json->to, "\n%*s", 2 * json->depth, "");
    fputc(bracket, json->to);
    json->has_member = json->depth > 0;
    if (json->depth == 0)
        fputc('\n', json->to);
}

void json_text(struct json_writer *json, const char *key, const char *text)
{
    if (!text)
        return;
    begin_member(json, key);
    write_text(json->to, text);
}

void json_integer(struct json_writer *json, const char *key, int64_t number)
{
    char text[NUMBER_SIZE];

    begin_member(json, key);
    fwrite(text, 1, put_json_integer(text, number) - text, json->to);
}

void json_number(struct json_writer *json, const char *key, double number)
{
    if (!isfinite(number))
        return;
    begin_member(json, key);
    fprintf(json->to, "%.3f", number);
}

void json_micros(struct json_writer *json, const char *key, uint64_t ns)
{
    char text[NUMBER_SIZE];

    begin_member(json, key);
    fwrite(text, 1, put_micros(text, ns) - text, json->to);
}
