#include "analysis/profile/formats.h"

#include <stdlib.h>

#include "lib/base/names.h"
#include "lib/base/protobuf.h"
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
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE = 2,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
};

/* A message's fields may come in any order, so each string and location is written when it is first used. */
struct pprof_writer {
    const struct profile *profile;
    struct output *output;
    protobuf bytes;
    struct table strings, mappings, locations; /* to ids, from 1 */
};

static void flush(struct pprof_writer *writer)
{
    output_write(writer->output, writer->bytes.items, writer->bytes.count);
    writer->bytes.count = 0;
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

static uint64_t string_index(struct pprof_writer *writer, const char *text)
{
    uint64_t id;

    if (assign_id(&writer->strings, name_from(text), &id))
        protobuf_text(&writer->bytes, PROFILE_STRING, PRINTABLE(text));
    return id - 1;
}

/* Writes a message with fields 1 and 2, such as a type's name and unit. */
static void put_pair(protobuf *to, unsigned field, uint64_t first, uint64_t second)
{
    size_t message = protobuf_begin(to, field);

    protobuf_number(to, 1, first);
    protobuf_number(to, 2, second);
    protobuf_end(to, message);
}

static uint64_t mapping_id(struct pprof_writer *writer, const char *module)
{
    protobuf *to = &writer->bytes;
    uint64_t id;

    if (!assign_id(&writer->mappings, module, &id))
        return id;

    uint64_t file = string_index(writer, module);
    size_t mapping = protobuf_begin(to, PROFILE_MAPPING);
    protobuf_number(to, ANY_ID, id);
    protobuf_number(to, MAPPING_FILE, file);
    protobuf_number(to, MAPPING_HAS_FUNCTIONS, true);
    protobuf_end(to, mapping);
    return id;
}

/* pprof puts the lines of a Python function together again, by its name and file. */
static void put_function(struct pprof_writer *writer, const struct stack_frame *frame, uint64_t id)
{
    protobuf *to = &writer->bytes;
    uint64_t name = string_index(writer, frame->function ? frame->function : frame->name);
    uint64_t file = frame->path ? string_index(writer, frame->path) : 0;
    size_t function = protobuf_begin(to, PROFILE_FUNCTION);

    protobuf_number(to, ANY_ID, id);
    protobuf_number(to, FUNCTION_NAME, name);
    if (file)
        protobuf_number(to, FUNCTION_FILE, file);
    protobuf_end(to, function);
}

/* A function has one location, with the same id. */
static uint64_t location_id(struct pprof_writer *writer, const struct stack_frame *frame)
{
    protobuf *to = &writer->bytes;
    uint64_t id;

    if (!assign_id(&writer->locations, frame, &id))
        return id;
    put_function(writer, frame, id);

    uint64_t mapping = mapping_id(writer, frame->module);
    size_t location = protobuf_begin(to, PROFILE_LOCATION);
    protobuf_number(to, ANY_ID, id);
    protobuf_number(to, LOCATION_MAPPING, mapping);

    size_t line = protobuf_begin(to, LOCATION_LINE);
    protobuf_number(to, LINE_FUNCTION, id);
    if (frame->line)
        protobuf_number(to, LINE_NUMBER, frame->line);
    protobuf_end(to, line);
    protobuf_end(to, location);
    return id;
}

static bool put_sample(void *context, const struct profile_node *node)
{
    struct pprof_writer *writer = context;
    const struct profile *profile = writer->profile;
    protobuf *to = &writer->bytes;

    if (!node->self)
        return true;
    /* New locations are written first, or they would end up inside the sample. */
    for (const struct stack *stack = node->stack; stack; stack = stack->caller)
        location_id(writer, stack->frame);

    size_t sample = protobuf_begin(to, PROFILE_SAMPLE), locations = protobuf_begin(to, SAMPLE_LOCATION);
    for (const struct stack *stack = node->stack; stack; stack = stack->caller)
        protobuf_varint(to, location_id(writer, stack->frame));
    protobuf_end(to, locations);
    protobuf_number(to, SAMPLE_VALUE, node->count);
    if (profile->off_cpu || profile->period_ns)
        protobuf_number(to, SAMPLE_VALUE, profile->off_cpu ? node->self : node->self * profile->period_ns);
    protobuf_end(to, sample);
    flush(writer);
    return true;
}

static void put_type(struct pprof_writer *writer, unsigned field, const char *name, const char *unit)
{
    uint64_t name_index = string_index(writer, name);

    put_pair(&writer->bytes, field, name_index, string_index(writer, unit));
}

void pprof_write(struct profile *profile, struct output *output)
{
    struct pprof_writer writer = {.profile = profile, .output = output};

    string_index(&writer, ""); /* which must be the first */
    put_type(&writer, PROFILE_SAMPLE_TYPE, profile->off_cpu ? "switches" : "samples", "count");
    if (profile->off_cpu || profile->period_ns)
        put_type(&writer, PROFILE_SAMPLE_TYPE, profile->off_cpu ? "off_cpu" : "cpu", "nanoseconds");
    if (profile->period_ns)
        put_type(&writer, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");

    uint64_t title = profile->title ? string_index(&writer, profile->title) : 0;
    protobuf_number(&writer.bytes, PROFILE_PERIOD, profile->period_ns);
    protobuf_number(&writer.bytes, PROFILE_TIME, profile->wall_clock_ns);
    protobuf_number(&writer.bytes, PROFILE_DURATION, profile->duration_ns);
    if (title)
        protobuf_number(&writer.bytes, PROFILE_COMMENT, title);
    flush(&writer);
    profile_walk(profile, put_sample, &writer);
    free(writer.bytes.items);
    table_clear(&writer.strings, NULL);
    table_clear(&writer.mappings, NULL);
    table_clear(&writer.locations, NULL);
}
