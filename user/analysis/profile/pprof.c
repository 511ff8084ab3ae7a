#include "analysis/profile/formats.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/names.h"
#include "lib/base/text.h"

/* Field numbers. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    ANY_ID = 1,
    TYPE_NAME = 1,
    TYPE_UNIT = 2,
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE = 2,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    FUNCTION_NAME = 2,
};

enum {
    WIRE_NUMBER = 0,
    WIRE_BYTES = 2
};

typedef ARRAY(uint8_t) message;

struct writer {
    const struct profile *profile;
    struct output *output;
    struct table strings, mappings, locations; /* to ids, from 1 */
};

static void put_varint(message *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *array_append(to) = number | 0x80;
    *array_append(to) = number;
}

static void put_number(message *to, unsigned field, uint64_t number)
{
    put_varint(to, field << 3 | WIRE_NUMBER);
    put_varint(to, number);
}

static void put_bytes(message *to, unsigned field, const void *bytes, size_t size)
{
    put_varint(to, field << 3 | WIRE_BYTES);
    put_varint(to, size);
    for (size_t i = 0; i < size; i++)
        *array_append(to) = ((const uint8_t *)bytes)[i];
}

/* This and the next two free the message that they are given last. */
static void put_message(message *to, unsigned field, message *inner)
{
    put_bytes(to, field, inner->items, inner->count);
    free(inner->items);
}

/* A message's fields may come in any order, so each goes out as soon as it is known. */
static void write_fields(struct writer *writer, message *fields)
{
    output_write(writer->output, fields->items, fields->count);
    free(fields->items);
}

static void write_message(struct writer *writer, unsigned field, message *inner)
{
    message fields = {0};

    put_message(&fields, field, inner);
    write_fields(writer, &fields);
}

/* Returns whether the key is new. */
static bool assign_id(struct table *ids, const void *key, uint64_t *id)
{
    *id = (uintptr_t)table_get(ids, 0, (uintptr_t)key);
    if (*id)
        return false;
    *id = table_count(ids) + 1;
    table_put(ids, 0, (uintptr_t)key, (void *)(uintptr_t)*id);
    return true;
}

static uint64_t string_index(struct writer *writer, const char *text)
{
    const char *valid = PRINTABLE(text);
    message fields = {0};
    uint64_t id;

    if (assign_id(&writer->strings, name_from(text), &id)) {
        put_bytes(&fields, PROFILE_STRING, valid, strlen(valid));
        write_fields(writer, &fields);
    }
    return id - 1;
}

static uint64_t mapping_id(struct writer *writer, const char *module)
{
    message mapping = {0};
    uint64_t id;

    if (assign_id(&writer->mappings, module, &id)) {
        put_number(&mapping, ANY_ID, id);
        put_number(&mapping, MAPPING_FILE, string_index(writer, module));
        put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
        write_message(writer, PROFILE_MAPPING, &mapping);
    }
    return id;
}

/* A function has one location, with the same id. */
static uint64_t location_id(struct writer *writer, const struct stack_frame *frame)
{
    message function = {0}, line = {0}, location = {0};
    uint64_t id;

    if (!assign_id(&writer->locations, frame, &id))
        return id;
    put_number(&function, ANY_ID, id);
    put_number(&function, FUNCTION_NAME, string_index(writer, frame->name));
    write_message(writer, PROFILE_FUNCTION, &function);

    put_number(&line, LINE_FUNCTION, id);
    put_number(&location, ANY_ID, id);
    put_number(&location, LOCATION_MAPPING, mapping_id(writer, frame->module));
    put_message(&location, LOCATION_LINE, &line);
    write_message(writer, PROFILE_LOCATION, &location);
    return id;
}

static bool write_sample(void *context, const struct profile_node *node)
{
    struct writer *writer = context;
    const struct profile *profile = writer->profile;
    message locations = {0}, sample = {0};

    if (!node->self)
        return true;
    for (const struct stack *stack = node->stack; stack; stack = stack->caller)
        put_varint(&locations, location_id(writer, stack->frame));
    put_message(&sample, SAMPLE_LOCATION, &locations);
    put_number(&sample, SAMPLE_VALUE, node->count);
    if (profile->off_cpu || profile->period_ns)
        put_number(&sample, SAMPLE_VALUE, profile->off_cpu ? node->self : node->self * profile->period_ns);
    write_message(writer, PROFILE_SAMPLE, &sample);
    return true;
}

static void write_type(struct writer *writer, unsigned field, const char *name, const char *unit)
{
    message type = {0};

    put_number(&type, TYPE_NAME, string_index(writer, name));
    put_number(&type, TYPE_UNIT, string_index(writer, unit));
    write_message(writer, field, &type);
}

static void write_heading(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    message fields = {0};

    string_index(writer, ""); /* which must be the first */
    write_type(writer, PROFILE_SAMPLE_TYPE, profile->off_cpu ? "switches" : "samples", "count");
    if (profile->off_cpu || profile->period_ns)
        write_type(writer, PROFILE_SAMPLE_TYPE, profile->off_cpu ? "off_cpu" : "cpu", "nanoseconds");
    if (profile->period_ns)
        write_type(writer, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
    put_number(&fields, PROFILE_PERIOD, profile->period_ns);
    put_number(&fields, PROFILE_TIME, profile->wall_clock_ns);
    put_number(&fields, PROFILE_DURATION, profile->duration_ns);
    if (profile->title)
        put_number(&fields, PROFILE_COMMENT, string_index(writer, profile->title));
    write_fields(writer, &fields);
}

void pprof_write(struct profile *profile, struct output *output)
{
    struct writer writer = {.profile = profile, .output = output};

    write_heading(&writer);
    profile_walk(profile, write_sample, &writer);
    table_clear(&writer.strings, NULL);
    table_clear(&writer.mappings, NULL);
    table_clear(&writer.locations, NULL);
}
