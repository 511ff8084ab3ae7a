/* The offsets are those of the vendor's headers. */
#include "sources/camera/frame_info.h"

#include <linux/videodev2.h>
#include <string.h>

#include "sources/camera/events.h"

#define PLANE_LIMIT 3
#define SIDE_LEAST 4 /* more than PLANE_LIMIT, which tells the two layouts apart */
#define SIDE_MOST 32768
#define BYTES_LIMIT (1U << 30)
#define ANY_CLOCK ((1U << FRAME_CLOCK_COUNT) - 1)

static uint32_t read_u32(const struct event *event, size_t offset)
{
    return event_int(event, offset);
}

static uint64_t timeval_ns(uint64_t seconds, uint64_t microseconds)
{
    return seconds >> 33 || microseconds >= NS_PER_S / NS_PER_US
               ? 0
               : seconds * NS_PER_S + microseconds * NS_PER_US;
}

static bool set_buffer(struct frame_info *info, uint64_t address, uint64_t physical, uint64_t bytes)
{
    if (bytes > BYTES_LIMIT || (!address && !physical))
        return false;
    info->address = address;
    info->physical = physical;
    info->bytes = bytes;
    return true;
}

/* A plane counts only if it follows the one before, so that `address` and `bytes` are one range. */
static void add_plane(struct frame_info *info, uint64_t address, uint64_t bytes)
{
    if (address == info->address + info->bytes && bytes <= BYTES_LIMIT)
        info->bytes += bytes;
}

/* hb_vio_buffer_t. The driver's id has 16 bits. */
static struct frame_info read_x3_frame(const struct event *event)
{
    struct frame_info info = {.id = read_u32(event, 8),
                              .id_bits = 16,
                              .stamp = timeval_ns(event_word(event, 24), event_word(event, 32)),
                              .stamp_clocks = 1U << FRAME_CLOCK_WALL | 1U << FRAME_CLOCK_MONOTONIC};

    if (set_buffer(&info, event_word(event, 104), event_word(event, 128), read_u32(event, 60))) {
        info.layout = "X3";
        add_plane(&info, event_word(event, 112), read_u32(event, 64));
    }
    return info;
}

static bool is_side(uint32_t pixels)
{
    return pixels >= SIDE_LEAST && pixels <= SIDE_MOST;
}

/* hb_mem_graphic_buf_t, if one lies at `at`. */
static bool read_graphic_buffer(struct frame_info *info, const struct event *event, size_t at)
{
    uint32_t planes = read_u32(event, at + 12);

    if (planes < 1 || planes > PLANE_LIMIT || !is_side(read_u32(event, at + 20)) ||
        !is_side(read_u32(event, at + 24)) ||
        !set_buffer(info, event_word(event, at + 88), event_word(event, at + 112),
                    event_word(event, at + 64)))
        return false;
    for (size_t i = 1; i < planes; i++)
        add_plane(info, event_word(event, at + 88 + 8 * i), event_word(event, at + 64 + 8 * i));
    return true;
}

/* hbn_vnode_image_t. Later releases put a second time before the buffer. */
static struct frame_info read_node_frame(const struct event *event)
{
    struct frame_info info = {
        .id = read_u32(event, 0), .id_bits = 32, .stamp = event_word(event, 8), .stamp_clocks = ANY_CLOCK};

    if (read_graphic_buffer(&info, event, 64)) {
        info.layout = "X5 or S100, buffer at 64";
        info.wall_stamp = event_word(event, 16);
    } else if (read_graphic_buffer(&info, event, 56)) {
        info.layout = "X5 or S100, buffer at 56";
    }
    return info;
}

/* media_codec_buffer_t, which holds a picture, compressed video, or sound. */
static struct frame_info read_codec_buffer(const struct event *event)
{
    uint32_t kind = read_u32(event, 0);
    struct frame_info info = {.is_other = kind > 1, .id = event_word(event, kind == 0 ? 104 : 32)};

    set_buffer(&info, event_word(event, 8), event_word(event, kind == 0 ? 32 : 16),
               read_u32(event, kind == 0 ? 56 : 24));
    return info;
}

static struct frame_info read_v4l2_buffer(const struct event *event)
{
    struct v4l2_buffer buffer = {0};

    _Static_assert(sizeof(buffer) == V4L2_BUFFER_SIZE, "layout");
    memcpy(&buffer, event->data, MIN(event->data_size, sizeof(buffer)));

    uint32_t clock = buffer.flags & V4L2_BUF_FLAG_TIMESTAMP_MASK;
    bool has_one_plane = buffer.type == V4L2_BUF_TYPE_VIDEO_CAPTURE;
    struct frame_info info = {
        .layout = "V4L2",
        .is_other = !has_one_plane && buffer.type != V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE,
        .is_decoded = clock == V4L2_BUF_FLAG_TIMESTAMP_COPY,
        .is_mapped = has_one_plane && buffer.memory == V4L2_MEMORY_MMAP,
        .id = buffer.sequence,
        .id_bits = 32,
        .stamp = timeval_ns(buffer.timestamp.tv_sec, buffer.timestamp.tv_usec),
        .stamp_clocks = 1U << FRAME_CLOCK_MONOTONIC |
                        (clock == V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC ? 0 : 1U << FRAME_CLOCK_WALL),
        .bytes = has_one_plane && buffer.bytesused <= BYTES_LIMIT ? buffer.bytesused : 0,
        .offset = buffer.m.offset};

    if (has_one_plane && buffer.memory == V4L2_MEMORY_USERPTR)
        info.address = buffer.m.userptr;
    return info;
}

struct frame_info frame_info_read(const struct event *event)
{
    switch (event->data_size ? event->type & ~EVENT_RETURN : 0) {
    case EVENT_VPS_GET:
    case EVENT_VIN_GET:
    case EVENT_VPS_SEND:
        return read_x3_frame(event);
    case EVENT_NODE_GET:
    case EVENT_NODE_SEND:
        return read_node_frame(event);
    case EVENT_CODEC_PUT:
    case EVENT_CODEC_GET:
        return read_codec_buffer(event);
    case EVENT_V4L2_GET:
        return read_v4l2_buffer(event);
    default:
        return (struct frame_info){0};
    }
}
