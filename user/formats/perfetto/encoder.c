/* Perfetto's protobuf format. */
#include "formats/layout/encoder.h"

#include <stdlib.h>

#include "formats/perfetto/tracks.h"
#include "lib/base/put.h"
#include "lib/base/text.h"

#define KEY_TEXT(field, key) [field] = (key),

static const char *const keys[FIELD_COUNT] = {ARGUMENT_KEYS(KEY_TEXT)};

/* Texts that were written once with a number, which then stands for them. */
struct interned {
    struct interned_slot {
        uint32_t offset;
        uint16_t id; /* 0: the slot is free */
        uint8_t kind;
    } slots[2 * INTERNED_LIMIT];
    uint16_t key_ids[FIELD_COUNT];
    size_t count, size;
    bool is_full;
    char texts[INTERNED_TEXT_LIMIT];
};

struct perfetto_encoder {
    struct encoder encoder;
    struct output *output;
    struct chunk *chunk;
    struct tracks tracks;
    struct interned interned;
    uint64_t flows;
    uint8_t event[OUTPUT_PIECE_LIMIT]; /* built here, since a new text adds a packet meanwhile */
};

static struct perfetto_encoder *perfetto_of(struct encoder *encoder)
{
    return CONTAINER_OF(encoder, struct perfetto_encoder, encoder);
}

static void add_interned(struct chunk *chunk, enum interned_kind kind, unsigned id, const char *text)
{
    uint8_t *data = begin_message(chunk_reserve(chunk), PACKET_INTERNED), *entry = begin_message(data, kind);
    uint8_t *to = put_text_field(put_number_field(entry, INTERNED_ID, id), INTERNED_VALUE, text);

    chunk_add_packet(chunk, end_message(data, end_message(entry, to)));
}

/* 0 if there is no room. */
static unsigned intern(struct perfetto_encoder *perfetto, enum interned_kind kind, const char *text)
{
    struct interned *interned = &perfetto->interned;
    struct interned_slot *slot;

    for (size_t place = hash_text(HASH_SEED, text) + kind;
         (slot = &interned->slots[place % COUNT_OF(interned->slots)])->id; place++) {
        if (slot->kind == kind && strcmp(interned->texts + slot->offset, text) == 0)
            return slot->id;
    }

    size_t size = strlen(text) + 1;
    /* In the file a byte can become the three of U+FFFD, and a reader has no more room than we have. */
    if (interned->count + 1 >= INTERNED_LIMIT || 3 * (interned->size + size) > INTERNED_TEXT_LIMIT) {
        interned->is_full = true;
        return 0;
    }
    *slot = (struct interned_slot){interned->size, ++interned->count, kind};
    memcpy(interned->texts + interned->size, text, size);
    interned->size += size;
    add_interned(perfetto->chunk, kind, slot->id, text);
    return slot->id;
}

/* Tells the reader to forget all texts. That also ends the default clock, so it is named again. */
static void clear_interned(struct perfetto_encoder *perfetto)
{
    uint8_t *to = put_number_field(chunk_reserve(perfetto->chunk), PACKET_FLAGS, FLAG_STATE_CLEARED);
    uint8_t *defaults = begin_message(to, PACKET_DEFAULTS);

    chunk_add_packet(perfetto->chunk,
                     end_message(defaults, put_number_field(defaults, DEFAULTS_CLOCK, DELTA_CLOCK)));
    memset(&perfetto->interned, 0, offsetof(struct interned, texts));
}

static uint8_t *put_interned(struct perfetto_encoder *perfetto, uint8_t *to, enum interned_kind kind,
                             const char *text)
{
    static const struct {
        unsigned id, text;
    } fields[] = {
        [INTERNED_CATEGORY] = {TRACK_EVENT_CATEGORY_ID, TRACK_EVENT_CATEGORY},
        [INTERNED_NAME] = {TRACK_EVENT_NAME_ID, TRACK_EVENT_NAME},
        [INTERNED_KEY] = {DEBUG_KEY_ID, DEBUG_KEY},
        [INTERNED_TEXT] = {DEBUG_TEXT_ID, DEBUG_TEXT},
    };
    unsigned id = intern(perfetto, kind, text);

    return id ? put_number_field(to, fields[kind].id, id) : put_text_field(to, fields[kind].text, text);
}

static uint8_t *put_value(struct perfetto_encoder *perfetto, uint8_t *to, const struct argument *argument)
{
    if (argument->type == ARGUMENT_INTEGER)
        return put_number_field(to, DEBUG_INTEGER, argument->number);
    if (argument->type == ARGUMENT_FLAG)
        return put_number_field(to, DEBUG_FLAG, argument->number != 0);
    if (argument->type == ARGUMENT_TEXT)
        return put_interned(perfetto, to, INTERNED_TEXT, argument->text);

    /* Perfetto makes a number of this. As a double it would compress worse, and lose digits after 100 days.
     */
    uint8_t *text = begin_message(to, DEBUG_JSON);
    return end_message(text, (uint8_t *)put_micros((char *)text, argument->number));
}

static uint8_t *put_arguments(struct perfetto_encoder *perfetto, uint8_t *to, const struct trace_event *event)
{
    /* Backwards, since the tables begin with an id: see add_entry(). */
    for (size_t i = event->value_count; i-- > 0;) {
        const struct field_value *value = &event->values[i];
        uint16_t *id = &perfetto->interned.key_ids[value->field];
        uint8_t *argument = begin_message(to, TRACK_EVENT_ARGUMENT);

        *id = *id ?: intern(perfetto, INTERNED_KEY, keys[value->field]);
        to = *id ? put_number_field(argument, DEBUG_KEY_ID, *id)
                 : put_text_field(argument, DEBUG_KEY, keys[value->field]);
        to = end_message(
            argument,
            put_value(perfetto, to, &(struct argument){.type = value->type, .number = value->number}));
    }
    for (size_t i = 0; i < event->argument_count; i++) {
        uint8_t *argument = begin_message(to, TRACK_EVENT_ARGUMENT);

        to = put_interned(perfetto, argument, INTERNED_KEY, event->arguments[i].key);
        to = end_message(argument, put_value(perfetto, to, &event->arguments[i]));
    }
    return to;
}

/* Such as "frame 12", which comes only once. */
static bool is_numbered(const char *name)
{
    const char *space = strrchr(name, ' ');

    return space && space[1] >= '0' && space[1] <= '9';
}

/* Puts the category, the name and the arguments in the chunk's room, and returns their end. */
static uint8_t *put_event(struct perfetto_encoder *perfetto, const struct trace_event *event)
{
    const char *name = event->name ?: event->style->name.text;
    uint8_t *to = put_interned(perfetto, perfetto->event, INTERNED_CATEGORY, event->style->category.text);

    to = is_numbered(name) ? put_text_field(to, TRACK_EVENT_NAME, name)
                           : put_interned(perfetto, to, INTERNED_NAME, name);
    to = put_arguments(perfetto, to, event);
    return mempcpy(chunk_reserve(perfetto->chunk), perfetto->event, to - perfetto->event);
}

static void flush(struct encoder *encoder)
{
    struct perfetto_encoder *perfetto = perfetto_of(encoder);

    chunk_write(perfetto->chunk);
    if (perfetto->interned.is_full)
        clear_interned(perfetto);
    encoder->held_size = chunk_size(perfetto->chunk);
}

static void end_event(struct perfetto_encoder *perfetto)
{
    perfetto->encoder.held_size = chunk_size(perfetto->chunk);
    if (chunk_is_full(perfetto->chunk))
        flush(&perfetto->encoder);
}

static void write_track(struct encoder *encoder, struct track track, const char *name, enum row_kind kind)
{
    tracks_name(&perfetto_of(encoder)->tracks, track, name, kind);
    end_event(perfetto_of(encoder));
}

static void write_slice(struct encoder *encoder, const struct trace_event *event, uint64_t end)
{
    struct perfetto_encoder *perfetto = perfetto_of(encoder);
    uint64_t uuid = tracks_row(&perfetto->tracks, event->track);

    chunk_add_slice(perfetto->chunk, put_event(perfetto, event), uuid, event->time, end);
    end_event(perfetto);
}

static void write_instant(struct encoder *encoder, const struct trace_event *event)
{
    struct perfetto_encoder *perfetto = perfetto_of(encoder);
    uint64_t uuid = tracks_row(&perfetto->tracks, event->track);
    uint8_t *to = put_number_field(put_event(perfetto, event), TRACK_EVENT_TYPE, TYPE_INSTANT);

    chunk_add_event(perfetto->chunk, to, ENTRY_POINT, uuid, event->time);
    end_event(perfetto);
}

static void write_finish(struct encoder *encoder, const struct trace_event *event)
{
    write_instant(encoder, event);
    flush(encoder);
}

/* It has a chunk of its own, so that it comes first, even if events are older. */
static void write_start(struct encoder *encoder, const struct trace_event *event)
{
    output_write(perfetto_of(encoder)->output, PFTRACE_MAGIC, PFTRACE_MAGIC_SIZE);
    write_finish(encoder, event);
}

static void write_counter(struct encoder *encoder, const struct trace_event *event, enum field unit,
                          int64_t thousandths)
{
    struct perfetto_encoder *perfetto = perfetto_of(encoder);
    uint64_t uuid = tracks_counter(&perfetto->tracks, event->track.pid, event->name, keys[unit]);
    uint8_t *to = put_number_field(chunk_reserve(perfetto->chunk), TRACK_EVENT_TYPE, TYPE_COUNTER);

    if (thousandths % 1000 == 0)
        to = put_number_field(to, TRACK_EVENT_INTEGER, thousandths / 1000);
    else
        to = put_double_field(to, TRACK_EVENT_REAL, (double)thousandths / 1000);
    chunk_add_event(perfetto->chunk, to, ENTRY_POINT, uuid, event->time);
    end_event(perfetto);
}

static void add_flow_end(struct perfetto_encoder *perfetto, const struct trace_event *event, char phase)
{
    uint64_t uuid = tracks_row(&perfetto->tracks, event->track);
    uint8_t *legacy = begin_message(put_event(perfetto, event), TRACK_EVENT_LEGACY);
    uint8_t *to = put_number_field(legacy, LEGACY_PHASE, phase);

    if (phase == 'f')
        to = put_number_field(to, LEGACY_BIND_TO_ENCLOSING, true);
    to = end_message(legacy, put_number_field(to, LEGACY_ID, perfetto->flows));
    chunk_add_event(perfetto->chunk, to, ENTRY_FLOW, uuid, event->time);
}

/* The newer kind of flow is a field of its slices, and those may have been written seconds ago. */
static void write_flow(struct encoder *encoder, const struct trace_event *event, struct track to,
                       uint64_t end)
{
    struct perfetto_encoder *perfetto = perfetto_of(encoder);

    perfetto->flows++;
    add_flow_end(perfetto, event, 's');
    add_flow_end(perfetto, &(struct trace_event){event->style, to, end, .name = event->name}, 'f');
    end_event(perfetto);
}

static void free_encoder(struct encoder *encoder)
{
    struct perfetto_encoder *perfetto = perfetto_of(encoder);

    tracks_free(&perfetto->tracks);
    chunk_free(perfetto->chunk);
    free(perfetto);
}

struct encoder *perfetto_encoder_new(struct output *output)
{
    struct perfetto_encoder *perfetto = allocate(sizeof(*perfetto));

    perfetto->encoder =
        (struct encoder){write_start,   write_finish, write_track,  write_slice,   write_instant,
                         write_counter, write_flow,   free_encoder, .flush = flush};
    perfetto->output = output;
    perfetto->chunk = perfetto->tracks.chunk = chunk_new(output);
    clear_interned(perfetto);
    return &perfetto->encoder;
}
