#include "vpf.h"

#include <type_traits>

#include "../board/video.h"

using namespace sim;

namespace
{
constexpr int64_t CAMERA_NODES = 0x10061, SCALER_NODES = 0x30061;

VideoDevice &device_of(int64_t node)
{
    if (node >= SCALER_NODES)
        return video().scalers[node - SCALER_NODES];
    return video().sensors[node - CAMERA_NODES];
}

template <typename Use> int32_t with_layout(void *frame, Use use)
{
    return video().kind == CameraKind::X5In2024 ? use(*static_cast<VpfFrame2024 *>(frame))
                                                : use(*static_cast<VpfFrame *>(frame));
}

int32_t get_frame(int64_t node, uint32_t timeout_ms, void *out)
{
    Picture picture;
    if (!device_of(node).get(picture, timeout_ms * MILLISECOND))
        return VPF_FAILED;
    return with_layout(out, [&](auto &frame) {
        const Nanos wall = on_clock(CLOCK_REALTIME, picture.taken);
        frame = {};
        frame.id = picture.id;
        frame.raw_ns = on_clock(CLOCK_MONOTONIC_RAW, picture.taken);
        frame.wall = to_timeval(wall);
        if constexpr (std::is_same_v<decltype(frame), VpfFrame &>)
            frame.wall_ns = wall;
        frame.index = picture.index;
        frame.buffer = describe_nv12(picture.buffer, picture.width, picture.height);
        return hb_mem_invalidate_buf_with_vaddr(reinterpret_cast<uintptr_t>(picture.buffer.address),
                                                picture.buffer.size);
    });
}

int32_t release_frame(int64_t node, void *in)
{
    return with_layout(in, [&](auto &frame) {
        device_of(node).release(frame.index);
        return 0;
    });
}
} // namespace

int32_t hbn_vnode_open(int32_t type, uint32_t unit, int32_t, int64_t *node)
{
    if (unit >= MAX_CAMERAS)
        return VPF_FAILED;
    *node = (type == VPF_SCALER ? SCALER_NODES : CAMERA_NODES) + unit;
    return 0;
}

int32_t hbn_vnode_get_fd(int64_t node, uint32_t, int32_t *fd)
{
    *fd = device_of(node).descriptor();
    return 0;
}

int32_t hbn_vnode_getframe(int64_t node, uint32_t, uint32_t timeout_ms, void *frame)
{
    return get_frame(node, timeout_ms, frame);
}

int32_t hbn_vnode_getframe_cond(int64_t node, uint32_t channel, uint32_t timeout_ms, int32_t, void *frame)
{
    return hbn_vnode_getframe(node, channel, timeout_ms, frame) ? VPF_FAILED : 0;
}

int32_t hbn_vnode_getframe_group(int64_t node, uint32_t, uint32_t timeout_ms, void *group)
{
    return get_frame(node, timeout_ms, group);
}

int32_t hbn_vnode_getframe_group_cond(int64_t node, uint32_t channel, uint32_t timeout_ms, int32_t,
                                      void *group)
{
    return hbn_vnode_getframe_group(node, channel, timeout_ms, group) ? VPF_FAILED : 0;
}

int32_t hbn_vnode_sendframe(int64_t node, uint32_t, void *in)
{
    return with_layout(in, [&](auto &frame) {
        uint8_t *address = frame.buffer.address[0];
        if (node < SCALER_NODES ||
            hb_mem_flush_buf_with_vaddr(reinterpret_cast<uintptr_t>(address), frame.buffer.size[0]))
            return +VPF_FAILED;
        const Nanos raw_offset = on_clock(CLOCK_MONOTONIC_RAW, 1) - 1;
        const Nanos taken = frame.raw_ns ? frame.raw_ns - raw_offset : 0;
        return video().scalers[node - SCALER_NODES].put(pixels(address), frame.id, taken) ? 0 : +VPF_FAILED;
    });
}

int32_t hbn_vnode_releaseframe(int64_t node, uint32_t, void *frame)
{
    return release_frame(node, frame);
}

int32_t hbn_vnode_releaseframe_group(int64_t node, uint32_t, void *group)
{
    return release_frame(node, group);
}
