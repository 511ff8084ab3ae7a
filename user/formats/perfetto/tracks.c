#include "formats/perfetto/tracks.h"

#include <stdio.h>
#include <stdlib.h>

#include "formats/layout/writer.h"
#include "lib/base/text.h"

#define DESCRIBED_LIMIT 4096
#define FRAMES_UUID 1
#define SHORT_UUID_PROBES 8
#define COUNTER_RANK INT32_MAX
#define PROCESS_NAME_SIZE 32

/* A short uuid is never given back, so a row has the same one each time. */
static uint64_t uuid_of(struct tracks *tracks, struct track row, bool may_claim)
{
    uint64_t uuid = row_uuid(row);

    for (unsigned i = 0; i < SHORT_UUID_PROBES && row.thread && row.thread != WHOLE_PROCESS; i++) {
        unsigned place =
            FRAMES_UUID + 1 + (row.pid * 17 + row.thread + i) % (SHORT_UUID_LIMIT - FRAMES_UUID - 1);

        if (!tracks->rows[place] && may_claim)
            tracks->rows[place] = uuid;
        if (tracks->rows[place] == uuid)
            return place;
    }
    return uuid;
}

/* Notes that the track is being described. Returns the room for its name. */
static char *remember(struct tracks *tracks, uint64_t uuid)
{
    char *name = table_get(&tracks->described, 0, uuid);

    if (name)
        return name;
    /* It does no harm to describe a track again. */
    if (table_count(&tracks->described) >= DESCRIBED_LIMIT)
        table_clear(&tracks->described, free);
    table_put(&tracks->described, 0, uuid, name = allocate(PROCESS_NAME_SIZE));
    return name;
}

static uint8_t *begin_track(struct tracks *tracks, uint8_t **track, uint64_t uuid)
{
    *track = begin_message(chunk_reserve(tracks->chunk), PACKET_TRACK);
    return put_number_field(*track, TRACK_UUID, uuid);
}

/* A real thread, or with a `thread` of WHOLE_PROCESS a process. `name` may be NULL. */
static void describe_owner(struct tracks *tracks, struct track row, const char *name)
{
    bool is_process = row.thread == WHOLE_PROCESS;
    uint8_t *track, *to = begin_track(tracks, &track, uuid_of(tracks, row, true));
    uint8_t *owner = begin_message(to, is_process ? TRACK_PROCESS : TRACK_THREAD);

    to = put_number_field(owner, OWNER_PID, row.pid);
    if (!is_process)
        to = put_number_field(to, OWNER_TID, row.thread);
    if (name)
        to = put_text_field(to, is_process ? OWNER_PROCESS_NAME : OWNER_THREAD_NAME, name);
    to = end_message(owner, to);
    if (is_process)
        to = put_number_field(to, TRACK_CHILD_ORDER, ORDER_BY_RANK);
    chunk_add_packet(tracks->chunk, end_message(track, to));
    snprintf(remember(tracks, row_uuid(row)), PROCESS_NAME_SIZE, "%s", name ?: "process");
}

static uint64_t owner_uuid(struct tracks *tracks, struct track row)
{
    if (!table_get(&tracks->described, 0, row_uuid(row)))
        describe_owner(tracks, row, NULL);
    return uuid_of(tracks, row, false);
}

static uint64_t process_uuid(struct tracks *tracks, uint32_t pid)
{
    return owner_uuid(tracks, (struct track){pid, WHOLE_PROCESS});
}

/* `parent` may be 0. Only a counter has a `unit`. */
static void describe_child(struct tracks *tracks, uint64_t uuid, uint64_t parent, const char *name,
                           const char *unit)
{
    uint8_t *track, *to = put_text_field(begin_track(tracks, &track, uuid), TRACK_NAME, name);

    if (parent)
        to = put_number_field(to, TRACK_PARENT, parent);
    to = put_number_field(to, TRACK_RANK,
                          unit ? COUNTER_RANK
                               : (uint32_t)(uuid < SHORT_UUID_LIMIT ? tracks->rows[uuid] : uuid));
    if (unit) {
        uint8_t *counter = begin_message(to, TRACK_COUNTER);

        to = end_message(counter, put_text_field(counter, COUNTER_UNIT_NAME, unit));
    }
    chunk_add_packet(tracks->chunk, end_message(track, to));
    remember(tracks, uuid);
}

/* A group outside the processes comes before them. Its tracks of one name are drawn as one. */
static void describe_frames(struct tracks *tracks, struct track row)
{
    char name[64];

    if (!table_get(&tracks->described, 0, FRAMES_UUID))
        describe_child(tracks, FRAMES_UUID, 0, "Frames", NULL);
    snprintf(name, sizeof(name), "frames of %s %u", remember(tracks, process_uuid(tracks, row.pid)), row.pid);
    describe_child(tracks, row_uuid(row), FRAMES_UUID, name, NULL);
}

void tracks_name(struct tracks *tracks, struct track row, const char *name, enum row_kind kind)
{
    struct track owner = {row.pid,
                          row.thread > STATE_TID_OFFSET ? row.thread - STATE_TID_OFFSET : WHOLE_PROCESS};

    if (kind == ROW_OF_FRAMES)
        describe_frames(tracks, row);
    else if (row.thread < BPU_PID)
        describe_owner(tracks, row.thread ? row : owner, name);
    else
        describe_child(tracks, uuid_of(tracks, row, row.thread <= INT32_MAX), owner_uuid(tracks, owner), name,
                       NULL);
}

uint64_t tracks_row(struct tracks *tracks, struct track row)
{
    uint64_t uuid = row_uuid(row),
             *latest = &tracks->latest[(row.pid * 17 + row.thread) % COUNT_OF(tracks->latest)];

    /* Rows that are no threads were named before their first use. PFTRACE_MAGIC names the row without a pid.
     */
    if (*latest == uuid || row.thread >= BPU_PID || (!row.pid && !row.thread))
        return uuid_of(tracks, row, false);
    *latest = uuid;
    if (row.thread)
        return owner_uuid(tracks, row);
    if (!table_get(&tracks->described, 0, uuid))
        describe_child(tracks, uuid, process_uuid(tracks, row.pid), "events", NULL);
    return uuid;
}

uint64_t tracks_counter(struct tracks *tracks, uint32_t pid, const char *name, const char *unit)
{
    uint64_t hash = hash_text(HASH_SEED, name), *uuid = table_get(&tracks->counters, pid, hash);

    if (!uuid) {
        if (tracks->counters_made % COUNTER_LIMIT == 0)
            table_clear(&tracks->counters, free);
        table_put(&tracks->counters, pid, hash, uuid = allocate(sizeof(*uuid)));
        *uuid = SHORT_UUID_LIMIT + tracks->counters_made++;
        describe_child(tracks, *uuid, process_uuid(tracks, pid), name, unit);
    }
    return *uuid;
}

void tracks_free(struct tracks *tracks)
{
    table_clear(&tracks->described, free);
    table_clear(&tracks->counters, free);
}
