#include "sources/camera/devices.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "sources/camera/events.h"
#include "sources/camera/lookups.h"

/* For each process. Beyond it, all are forgotten and learned again. */
#define DEVICE_LIMIT 64
#define CHANNEL_LIMIT 8
#define RECENT_KEYS 32
/* A scaler that gives this many frames for none that it was given is bound to a camera. */
#define GETS_FOR_A_PUT 64
#define SEND_TO_GET_NS (10 * NS_PER_MS)
#define FRAMES_BEFORE_WARNING 10

struct device_channel {
    uint32_t number;
    struct camera_channel camera;
    uint8_t raw[NODE_FRAME_SIZE];
    size_t raw_size;
};

struct device {
    enum device_kind kind;
    uint64_t handle;
    const char *path; /* V4L2; may be NULL */

    unsigned gets_left; /* not 0 while the program feeds it */
    uint64_t keys[RECENT_KEYS], puts;
    bool repeats_key;

    ARRAY(struct device_channel) channels;
    struct mapped_buffer {
        uint64_t offset, address;
    } buffers[V4L2_BUFFER_LIMIT];
    size_t buffer_count;
    uint64_t buffers_found_at;
};

static void free_device(void *device)
{
    free(((struct device *)device)->channels.items);
    free(device);
}

void devices_clear(struct devices *devices)
{
    table_clear(&devices->all, free_device);
}

static struct device *get_device(struct devices *devices, enum device_kind kind, uint64_t handle)
{
    struct device *device = table_get(&devices->all, kind, handle);

    if (device)
        return device;
    if (table_count(&devices->all) == DEVICE_LIMIT)
        devices_clear(devices);
    device = allocate(sizeof(*device));
    device->kind = kind;
    device->handle = handle;
    table_put(&devices->all, kind, handle, device);
    return device;
}

static struct device_channel *get_channel(struct device *device, uint32_t number)
{
    array_for_each(channel, &device->channels) {
        if (channel->number == number)
            return channel;
    }
    device->channels.count %= CHANNEL_LIMIT;

    struct device_channel *added = array_append(&device->channels);
    *added = (struct device_channel){.number = number};
    return added;
}

static struct short_text device_name(const struct device *device)
{
    static const char *const prefixes[] = {[DEVICE_VPS] = "VPS group ",
                                           [DEVICE_VIN] = "VIN pipe ",
                                           [DEVICE_NODE] = "node ",
                                           [DEVICE_CODEC] = "",
                                           [DEVICE_V4L2] = "V4L2 descriptor "};
    bool is_handle = device->kind == DEVICE_NODE || device->kind == DEVICE_CODEC;
    struct short_text name;

    if (device->path)
        snprintf(name.text, sizeof(name.text), "%s", device->path);
    else
        snprintf(name.text, sizeof(name.text), is_handle ? "%s%#" PRIx64 : "%s%" PRIu64,
                 prefixes[device->kind], device->handle);
    return name;
}

/* Different devices never share a sensor here: two cameras with one trigger have equal ids and times. */
static void name_camera(struct stage_names *names, const struct device *device, uint32_t channel)
{
    snprintf(names->sensor, sizeof(names->sensor), "camera %s", device_name(device).text);
    snprintf(names->stream, sizeof(names->stream), device->kind == DEVICE_V4L2 ? "%s" : "%s channel %u",
             names->sensor, channel);
}

static void name_converter(struct transfer *transfer, const struct device *device)
{
    const char *job = device->kind == DEVICE_V4L2    ? "converter"
                      : device->kind != DEVICE_CODEC ? "scaler"
                      : transfer->channel            ? "encoder"
                                                     : "decoder";

    snprintf(transfer->names.stream, sizeof(transfer->names.stream), "%s %s", job, device_name(device).text);
}

static void set_buffer(struct stage *stage, const struct frame_info *info)
{
    stage->address = info->address;
    stage->physical = info->physical;
    stage->bytes = info->bytes;
}

static bool was_put(const struct device *device, uint64_t key)
{
    for (size_t i = 0; key && i < RECENT_KEYS; i++) {
        if (device->keys[i] == key)
            return true;
    }
    return false;
}

void devices_begin_put(struct devices *devices, struct transfer *transfer)
{
    struct device *device = get_device(devices, transfer->kind, transfer->device);
    struct stage *stage = &transfer->stage;

    stage->role = STAGE_PUT;
    stage->key = transfer->info.id;
    /* Many programs leave the id or the pts the same in every buffer. It then tells no frame from another. */
    stage->has_key = stage->key && !was_put(device, stage->key);
    set_buffer(stage, &transfer->info);
    name_converter(transfer, device);
    if (!stage->has_key)
        memset(device->keys, 0, sizeof(device->keys));
    device->keys[device->puts++ % RECENT_KEYS] = stage->key;
    device->repeats_key = !stage->has_key;
    device->gets_left = GETS_FOR_A_PUT;
}

static void say_left_out(const struct camera_channel *camera, const struct transfer *transfer)
{
    static unsigned said;
    const struct {
        bool applies;
        const char *text;
    } problems[] = {
        {!camera->with_age, "have no time that fits a clock we know, so their age is left out"},
        {camera->with_id <= 1, "all have the same id, so the camera's drops are not counted"},
        {!camera->layout, "have a layout that we do not know, so they cannot be followed by address"},
    };

    for (size_t i = 0; i < COUNT_OF(problems); i++) {
        if (!problems[i].applies || (said >> i & 1))
            continue;
        said |= 1U << i;
        say("the frames of %s in process %u %s.\n  To help us read them, send the file that this makes:  "
            "sudo "
            "bputraced doctor --bundle doctor.tar.gz",
            PRINTABLE(transfer->names.stream), transfer->stage.track.pid, problems[i].text);
    }
}

static uint64_t mapped_address(const struct device *device, uint64_t offset)
{
    for (size_t i = 0; i < device->buffer_count; i++) {
        if (device->buffers[i].offset == offset)
            return device->buffers[i].address;
    }
    return 0;
}

static void capture(struct device *device, struct transfer *transfer, const struct event *event,
                    const struct clock_offsets *clocks, uint64_t watched_since)
{
    struct device_channel *channel = get_channel(device, transfer->channel);

    /* After a restart, the buffers may be mapped elsewhere. */
    if (!channel_take(&channel->camera, &transfer->info, clocks, watched_since, &transfer->stage) &&
        device->buffers_found_at < transfer->stage.begin)
        device->buffer_count = 0;
    if (transfer->info.is_mapped)
        transfer->stage.address = mapped_address(device, transfer->info.offset);
    channel->raw_size = MIN(event->data_size, sizeof(channel->raw));
    memcpy(channel->raw, event->data, channel->raw_size);
    if (channel->camera.frames == FRAMES_BEFORE_WARNING)
        say_left_out(&channel->camera, transfer);
}

bool devices_get(struct devices *devices, struct transfer *transfer, const struct event *event,
                 const struct clock_offsets *clocks, uint64_t watched_since)
{
    struct device *device = get_device(devices, transfer->kind, transfer->device);
    bool may_be_scaler = device->kind == DEVICE_VPS || device->kind == DEVICE_NODE;
    struct stage *stage = &transfer->stage;

    if (transfer->info.is_other)
        return false;
    set_buffer(stage, &transfer->info);
    if (device->kind == DEVICE_CODEC || device->gets_left || transfer->info.is_decoded) {
        stage->role = device->kind == DEVICE_CODEC && transfer->channel ? STAGE_ENCODE : STAGE_GET;
        stage->key = transfer->info.id;
        stage->has_key = !device->repeats_key && was_put(device, stage->key);
        name_converter(transfer, device);
        device->gets_left -= device->gets_left && !stage->error;
    } else if (may_be_scaler && !device->channels.count && !devices->seen_from_start &&
               elapsed(watched_since, stage->begin) < SEND_TO_GET_NS) {
        /* The frame may have been sent to it just before we came. */
        return false;
    } else {
        stage->role = STAGE_CAPTURE;
        name_camera(&transfer->names, device, transfer->channel);
        if (!stage->error)
            capture(device, transfer, event, clocks, watched_since);
    }
    return true;
}

void devices_take_note(struct devices *devices, const struct event *event)
{
    struct device *device = get_device(devices, DEVICE_V4L2, event->value[0]);

    if (event->type == NOTE_V4L2_DEVICE) {
        if (device->path != event_text(event))
            device->channels.count = 0;
        device->path = event_text(event);
        device->buffer_count = 0;
        device->buffers_found_at = event->time;
    } else if (device->buffer_count < V4L2_BUFFER_LIMIT) {
        device->buffers[device->buffer_count++] = (struct mapped_buffer){event->value[1], event->value[2]};
    }
}

struct facts_visit {
    uint32_t pid;
    void (*visit)(void *context, const struct camera_facts *facts);
    void *context;
};

static bool visit_device(void *context, uint64_t kind, uint64_t handle, void *value)
{
    const struct facts_visit *visit = context;
    const struct device *device = value;

    (void)kind, (void)handle;
    array_for_each(channel, &device->channels) {
        const struct camera_channel *camera = &channel->camera;
        struct stage_names names;

        name_camera(&names, device, channel->number);
        visit->visit(visit->context, &(struct camera_facts){
                                         visit->pid, names.stream, camera->layout, camera->clock_name,
                                         camera->frames, camera->with_id, camera->with_age, camera->dropped,
                                         camera->age_sum_ns, channel->raw, channel->raw_size});
    }
    return false;
}

void devices_visit(struct devices *devices, uint32_t pid,
                   void (*visit)(void *context, const struct camera_facts *facts), void *context)
{
    table_sweep(&devices->all, visit_device, &(struct facts_visit){pid, visit, context});
}
