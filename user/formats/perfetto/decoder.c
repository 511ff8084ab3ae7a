#include "formats/perfetto/decoder.h"

#include <math.h>
#include <stdlib.h>
#include <zlib.h>

#include "formats/perfetto/schema.h"
#include "lib/base/protobuf.h"
#include "lib/base/put.h"
#include "lib/base/text.h"

/* Above what the writer makes: each byte of its texts may have become U+FFFD. */
#define TEXT_LIMIT (4 * ANNOTATION_TEXT_LIMIT)
/* For a key, a text and what stands around them. */
#define LINE_MARGIN (2 * JSON_TEXT_SIZE(TEXT_LIMIT) + 256)
#define COUNTER_SLOTS (4 * COUNTER_LIMIT)
#define COUNTER_TEXT_LIMIT (4 << 20)
#define NOT_OURS "it has a packet that bputraced does not write"

/* The fields of a message, by their numbers. The last one counts. */
struct parsed {
    uint64_t present;
    struct protobuf_field fields[64];
};

struct open_slice {
    uint64_t uuid, time;
    struct protobuf_message event;
};

struct perfetto_decoder {
    byte_reader *read;
    void *context;
    const char *damage;
    struct protobuf_message packets; /* what is left of the chunk */
    uint64_t time;
    char *to, *limit; /* of the line */

    size_t open_count, texts_size, counter_text_size;
    struct open_slice open[CHUNK_EVENT_LIMIT];
    struct protobuf_message interned[INTERNED_LIMIT];
    struct track rows[SHORT_UUID_LIMIT];
    struct counter_track {
        uint64_t uuid;
        char *line; /* from the pid up to the value */
    } counters[COUNTER_SLOTS];
    uint8_t texts[INTERNED_TEXT_LIMIT];
    uint8_t packed[CHUNK_SIZE_LIMIT], unpacked[CHUNK_SIZE_LIMIT];
};

static bool fail(struct perfetto_decoder *decoder, const char *damage)
{
    decoder->damage = decoder->damage ?: damage;
    return false;
}

static void parse(struct perfetto_decoder *decoder, struct protobuf_message message, struct parsed *parsed)
{
    struct protobuf_field field;

    parsed->present = 0;
    while (protobuf_read(&message, &field)) {
        if (field.id < COUNT_OF(parsed->fields)) {
            parsed->present |= 1ULL << field.id;
            parsed->fields[field.id] = field;
        }
    }
    if (message.next != message.end)
        fail(decoder, "a packet is not valid protobuf");
}

static bool has(const struct parsed *parsed, unsigned id)
{
    return parsed->present >> id & 1;
}

static uint64_t number_of(const struct parsed *parsed, unsigned id)
{
    return has(parsed, id) ? parsed->fields[id].number : 0;
}

static struct protobuf_message bytes_of(const struct parsed *parsed, unsigned id)
{
    static const uint8_t nothing[1];

    return has(parsed, id) ? parsed->fields[id].bytes : (struct protobuf_message){nothing, nothing};
}

/* A text that stands in the field `id`, or whose number stands in `interned_id`. */
static struct protobuf_message text_of(struct perfetto_decoder *decoder, const struct parsed *parsed,
                                       unsigned id, unsigned interned_id)
{
    uint64_t number = number_of(parsed, interned_id);

    if (number < INTERNED_LIMIT && decoder->interned[number].next && number)
        return decoder->interned[number];
    if (number)
        fail(decoder, "an event uses a text of a chunk that is missing");
    return bytes_of(parsed, id);
}

static bool is_text(struct protobuf_message bytes, const char *text)
{
    return (size_t)(bytes.end - bytes.next) == strlen(text) && memcmp(bytes.next, text, strlen(text)) == 0;
}

static void add(struct perfetto_decoder *decoder, const char *text)
{
    decoder->to = put(decoder->to, text);
}

static void add_text(struct perfetto_decoder *decoder, const char *before, struct protobuf_message bytes)
{
    char text[TEXT_LIMIT + 1];

    *(char *)mempcpy(text, bytes.next, MIN(bytes.end - bytes.next, TEXT_LIMIT)) = '\0';
    decoder->to = put_json_text(put(decoder->to, before), text);
}

static struct track row_of(const struct perfetto_decoder *decoder, uint64_t uuid)
{
    return uuid < SHORT_UUID_LIMIT ? decoder->rows[uuid] : uuid_row(uuid);
}

static void add_row(struct perfetto_decoder *decoder, uint64_t uuid)
{
    decoder->to = put_unsigned(put(decoder->to, ",\"pid\":"), row_of(decoder, uuid).pid);
    decoder->to = put_unsigned(put(decoder->to, ",\"tid\":"), row_of(decoder, uuid).thread);
}

static void add_time(struct perfetto_decoder *decoder, const char *before, uint64_t ns)
{
    decoder->to = put_micros(put(decoder->to, before), ns);
}

/* Returns the thousandths that it was made from. */
static int64_t thousandths_of(double real)
{
    return fabs(real) < 9e15 ? llroundl((long double)real * 1000) : 0;
}

static void add_value(struct perfetto_decoder *decoder, const struct parsed *argument)
{
    struct protobuf_message json = bytes_of(argument, DEBUG_JSON);

    add(decoder, ":");
    if (has(argument, DEBUG_INTEGER)) {
        decoder->to = put_json_integer(decoder->to, number_of(argument, DEBUG_INTEGER));
    } else if (has(argument, DEBUG_FLAG)) {
        add(decoder, number_of(argument, DEBUG_FLAG) ? "true" : "false");
    } else if (json.next < json.end) {
        for (size_t i = 0; json.next < json.end; json.next++, i++) {
            if (i > 32 || (*json.next != '.' && (*json.next < '0' || *json.next > '9'))) {
                fail(decoder, NOT_OURS);
                return;
            }
            *decoder->to++ = *json.next;
        }
    } else {
        add_text(decoder, "", text_of(decoder, argument, DEBUG_TEXT, DEBUG_TEXT_ID));
    }
}

/* The writer puts its own arguments first, with their keys spelled out. Takes one of them off the event. */
static uint64_t take_own_argument(struct perfetto_decoder *decoder, struct protobuf_message *event,
                                  const char *key)
{
    struct protobuf_message rest = *event;
    struct protobuf_field field;
    struct parsed argument;

    while (protobuf_read(&rest, &field) && field.id == TRACK_EVENT_TYPE)
        *event = rest;
    if (rest.next == event->next || field.id != TRACK_EVENT_ARGUMENT)
        return 0;
    parse(decoder, field.bytes, &argument);
    if (!is_text(bytes_of(&argument, DEBUG_KEY), key))
        return 0;
    *event = rest;
    return number_of(&argument, DEBUG_INTEGER);
}

/* Ends a line that has its phase and its times. */
static void add_event(struct perfetto_decoder *decoder, uint64_t uuid, struct protobuf_message bytes)
{
    struct protobuf_field field;
    struct parsed event, argument;
    const char *separator = "";

    parse(decoder, bytes, &event);
    add_row(decoder, uuid);
    add_text(decoder, ",\"cat\":", text_of(decoder, &event, TRACK_EVENT_CATEGORY, TRACK_EVENT_CATEGORY_ID));
    add_text(decoder, ",\"name\":", text_of(decoder, &event, TRACK_EVENT_NAME, TRACK_EVENT_NAME_ID));
    add(decoder, ",\"args\":{");
    while (protobuf_read(&bytes, &field)) {
        if (field.id != TRACK_EVENT_ARGUMENT)
            continue;
        if (decoder->to + LINE_MARGIN > decoder->limit) {
            fail(decoder, "an event is too large");
            return;
        }
        parse(decoder, field.bytes, &argument);
        add_text(decoder, separator, text_of(decoder, &argument, DEBUG_KEY, DEBUG_KEY_ID));
        add_value(decoder, &argument);
        separator = ",";
    }
    add(decoder, "}}\n");
}

static void end_slice(struct perfetto_decoder *decoder, uint64_t uuid, struct protobuf_message event)
{
    uint64_t end = decoder->time + take_own_argument(decoder, &event, KEY_MOVED);
    uint64_t crossed = take_own_argument(decoder, &event, KEY_CROSSES);

    for (size_t place = decoder->open_count; place-- > 0;) {
        struct open_slice *slice = &decoder->open[place];

        if (slice->uuid != uuid || crossed-- > 0)
            continue;

        uint64_t begin = slice->time + take_own_argument(decoder, &slice->event, KEY_MOVED);
        add_time(decoder, "{\"ph\":\"X\",\"ts\":", begin);
        add_time(decoder, ",\"dur\":", elapsed(begin, end));
        add_event(decoder, uuid, slice->event);
        memmove(slice, slice + 1, (--decoder->open_count - place) * sizeof(*slice));
        return;
    }
    fail(decoder, "a slice ends that never began");
}

static void add_counter(struct perfetto_decoder *decoder, uint64_t uuid, const struct parsed *event)
{
    const struct counter_track *track = &decoder->counters[uuid % COUNTER_SLOTS];

    if (!track->line || track->uuid != uuid) {
        fail(decoder, "a counter has no track");
        return;
    }
    add_time(decoder, "{\"ph\":\"C\",\"ts\":", decoder->time);
    add(decoder, track->line);
    if (has(event, TRACK_EVENT_REAL)) {
        int64_t thousandths = thousandths_of(event->fields[TRACK_EVENT_REAL].real);

        add_time(decoder, thousandths < 0 ? "-" : "", llabs(thousandths));
    } else {
        decoder->to = put_signed(decoder->to, number_of(event, TRACK_EVENT_INTEGER));
    }
    add(decoder, "}}\n");
}

static void take_event(struct perfetto_decoder *decoder, struct protobuf_message bytes)
{
    struct parsed event, legacy;

    parse(decoder, bytes, &event);
    parse(decoder, bytes_of(&event, TRACK_EVENT_LEGACY), &legacy);

    uint64_t type = number_of(&event, TRACK_EVENT_TYPE), uuid = number_of(&event, TRACK_EVENT_TRACK);
    uint64_t phase = number_of(&legacy, LEGACY_PHASE);
    if (type == TYPE_BEGIN && decoder->open_count < COUNT_OF(decoder->open)) {
        decoder->open[decoder->open_count++] = (struct open_slice){uuid, decoder->time, bytes};
    } else if (type == TYPE_END) {
        end_slice(decoder, uuid, bytes);
    } else if (type == TYPE_COUNTER) {
        add_counter(decoder, uuid, &event);
    } else if (type == TYPE_INSTANT || phase == 's') {
        add_time(decoder, phase ? "{\"ph\":\"s\",\"ts\":" : "{\"ph\":\"i\",\"ts\":", decoder->time);
        add_event(decoder, uuid, bytes);
    } else if (phase != 'f') { /* the start of a flow tells all */
        fail(decoder, NOT_OURS);
    }
}

static void forget_counter(struct perfetto_decoder *decoder, struct counter_track *counter)
{
    decoder->counter_text_size -= counter->line ? strlen(counter->line) : 0;
    free(counter->line);
}

static void take_counter_track(struct perfetto_decoder *decoder, const struct parsed *track)
{
    uint64_t uuid = number_of(track, TRACK_UUID);
    struct counter_track *counter = &decoder->counters[uuid % COUNTER_SLOTS];
    char *line = decoder->to;
    struct parsed details;

    parse(decoder, bytes_of(track, TRACK_COUNTER), &details);
    add_row(decoder, row_uuid((struct track){uuid_row(number_of(track, TRACK_PARENT)).pid, 0}));
    add_text(decoder, ",\"name\":", bytes_of(track, TRACK_NAME));
    add_text(decoder, ",\"args\":{", bytes_of(&details, COUNTER_UNIT_NAME));
    *put(decoder->to, ":") = '\0';
    forget_counter(decoder, counter);
    *counter = (struct counter_track){uuid, copy_text(line)};
    decoder->counter_text_size += strlen(line);
    decoder->to = line;
    if (decoder->counter_text_size > COUNTER_TEXT_LIMIT)
        fail(decoder, "it has too many counters");
}

/* A row that is no thread has its tid as its rank. Only the names of processes and threads are needed. */
static void take_track(struct perfetto_decoder *decoder, struct protobuf_message bytes)
{
    struct parsed track, owner;

    parse(decoder, bytes, &track);
    if (has(&track, TRACK_COUNTER)) {
        take_counter_track(decoder, &track);
        return;
    }

    uint64_t uuid = number_of(&track, TRACK_UUID);
    bool is_thread = has(&track, TRACK_THREAD);
    unsigned name = is_thread ? OWNER_THREAD_NAME : OWNER_PROCESS_NAME;
    parse(decoder, bytes_of(&track, is_thread ? TRACK_THREAD : TRACK_PROCESS), &owner);
    if (uuid < SHORT_UUID_LIMIT && is_thread)
        decoder->rows[uuid] = (struct track){number_of(&owner, OWNER_PID), number_of(&owner, OWNER_TID)};
    else if (uuid < SHORT_UUID_LIMIT)
        decoder->rows[uuid] = (struct track){row_of(decoder, number_of(&track, TRACK_PARENT)).pid,
                                             number_of(&track, TRACK_RANK)};
    if (!has(&owner, name))
        return;
    add(decoder,
        is_thread ? "{\"ph\":\"M\",\"name\":\"thread_name\"" : "{\"ph\":\"M\",\"name\":\"process_name\"");
    add_row(decoder, uuid);
    add_text(decoder, ",\"args\":{\"name\":", bytes_of(&owner, name));
    add(decoder, "}}\n");
}

/* The writer numbers all kinds of text in one series. */
static void take_interned(struct perfetto_decoder *decoder, struct protobuf_message bytes)
{
    struct protobuf_field field;
    struct parsed entry;

    while (protobuf_read(&bytes, &field)) {
        parse(decoder, field.bytes, &entry);

        struct protobuf_message text = bytes_of(&entry, INTERNED_VALUE);
        uint64_t id = number_of(&entry, INTERNED_ID), size = text.end - text.next;
        uint8_t *kept = decoder->texts + decoder->texts_size;
        if (id >= INTERNED_LIMIT || size > sizeof(decoder->texts) - decoder->texts_size) {
            fail(decoder, "it has too many interned texts");
            return;
        }
        decoder->interned[id] = (struct protobuf_message){kept, mempcpy(kept, text.next, size)};
        decoder->texts_size += size;
    }
}

static void take_packet(struct perfetto_decoder *decoder)
{
    struct protobuf_field field;
    struct parsed packet;

    if (!protobuf_read(&decoder->packets, &field) || field.id != TRACE_PACKET) {
        fail(decoder, "a chunk holds something other than packets");
        return;
    }
    parse(decoder, field.bytes, &packet);
    decoder->time = has(&packet, PACKET_CLOCKS) ? 0 : decoder->time + number_of(&packet, PACKET_TIME);
    if (number_of(&packet, PACKET_FLAGS) & FLAG_STATE_CLEARED) {
        memset(decoder->interned, 0, sizeof(decoder->interned));
        decoder->texts_size = 0;
    }
    take_interned(decoder, bytes_of(&packet, PACKET_INTERNED));
    if (has(&packet, PACKET_EVENT))
        take_event(decoder, bytes_of(&packet, PACKET_EVENT));
    else if (has(&packet, PACKET_TRACK))
        take_track(decoder, bytes_of(&packet, PACKET_TRACK));
}

static bool unpack(struct perfetto_decoder *decoder, size_t size)
{
    struct parsed packet;
    uLongf unpacked_size = sizeof(decoder->unpacked);

    /* Files that are joined with cat each begin with this. */
    if (size == PFTRACE_MAGIC_SIZE - 2 && memcmp(decoder->packed, &PFTRACE_MAGIC[2], size) == 0)
        return true;
    parse(decoder, (struct protobuf_message){decoder->packed, decoder->packed + size}, &packet);
    if (!has(&packet, PACKET_COMPRESSED))
        return fail(decoder, NOT_OURS);

    struct protobuf_message packed = bytes_of(&packet, PACKET_COMPRESSED);
    int result = uncompress(decoder->unpacked, &unpacked_size, packed.next, packed.end - packed.next);
    if (result != Z_OK)
        return fail(decoder, result == Z_BUF_ERROR ? "a chunk unpacks to more than the limit of 1 MB"
                                                   : "the compressed data of a chunk is wrong");
    decoder->packets = (struct protobuf_message){decoder->unpacked, decoder->unpacked + unpacked_size};
    return true;
}

static enum decoded reject_chunk(struct perfetto_decoder *decoder, const char *damage)
{
    fail(decoder, damage);
    return DECODED_DAMAGE;
}

/* Returns DECODED_LINE if it has read a chunk, so that decoding can go on. */
static enum decoded read_chunk(struct perfetto_decoder *decoder)
{
    uint8_t byte;
    size_t size = 0;

    if (decoder->open_count)
        return reject_chunk(decoder, "a slice has no end in its chunk");
    if (!decoder->read(decoder->context, &byte, 1))
        return DECODED_END;
    if (byte != (TRACE_PACKET << 3 | WIRE_BYTES))
        return reject_chunk(decoder, "something other than a packet follows a chunk");
    for (unsigned shift = 0; shift == 0 || byte >= 0x80; shift += 7) {
        if (!decoder->read(decoder->context, &byte, 1))
            return DECODED_CUT;
        size |= (size_t)(byte & 0x7f) << shift;
        if (size > sizeof(decoder->packed) || shift > 21)
            return reject_chunk(decoder, "a chunk is larger than the limit of 1 MB");
    }
    if (!decoder->read(decoder->context, decoder->packed, size))
        return DECODED_CUT;
    return unpack(decoder, size) ? DECODED_LINE : DECODED_DAMAGE;
}

enum decoded perfetto_decode(struct perfetto_decoder *decoder, char **text)
{
    enum decoded result = DECODED_LINE;

    decoder->to = *text;
    decoder->limit = *text + DECODED_LINE_LIMIT;
    while (decoder->to == *text && result == DECODED_LINE && !decoder->damage) {
        if (decoder->packets.next == decoder->packets.end)
            result = read_chunk(decoder);
        else
            take_packet(decoder);
    }
    if (decoder->damage)
        return DECODED_DAMAGE;
    *text = decoder->to;
    return result;
}

const char *perfetto_damage(const struct perfetto_decoder *decoder)
{
    return decoder->damage;
}

struct perfetto_decoder *perfetto_decoder_new(byte_reader *read, void *context)
{
    struct perfetto_decoder *decoder = allocate(sizeof(*decoder));

    decoder->read = read;
    decoder->context = context;
    return decoder;
}

void perfetto_decoder_free(struct perfetto_decoder *decoder)
{
    for (size_t i = 0; decoder && i < COUNTER_SLOTS; i++)
        free(decoder->counters[i].line);
    free(decoder);
}
