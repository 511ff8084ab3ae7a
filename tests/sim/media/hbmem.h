// libhbmem: shared memory.
#pragma once

#include <cstddef>

#include "../board/ion.h"
#include "../runtime/api.h"

struct CommonBuffer {
    int32_t fd;
    int32_t share_id;
    int64_t flags;
    uint64_t size;
    uint8_t *address;
    uint64_t physical;
    uint64_t offset;
};
static_assert(offsetof(CommonBuffer, size) == 16 && offsetof(CommonBuffer, physical) == 32);

// Each array has an entry for each plane.
struct GraphicBuffer {
    int32_t fd[3];
    int32_t planes;
    int32_t format;
    int32_t width, height;
    int32_t stride, rows;
    int32_t is_contiguous;
    int32_t share_id[3];
    int64_t flags;
    uint64_t size[3];
    uint8_t *address[3];
    uint64_t physical[3];
    uint64_t offset[3];
};
static_assert(offsetof(GraphicBuffer, size) == 64 && offsetof(GraphicBuffer, physical) == 112);

enum : int32_t {
    HBMEM_NV12 = 8,
    HBMEM_INVALID_ARGUMENT = -16777214,
    HBMEM_NO_MEMORY = -16777211,
};

extern "C" {
SIM_EXPORT int32_t hb_mem_alloc_com_buf(uint64_t size, int64_t flags, CommonBuffer *buffer);
SIM_EXPORT int32_t hb_mem_alloc_graph_buf(int32_t width, int32_t height, int32_t format, int64_t flags,
                                          int32_t stride, int32_t rows, GraphicBuffer *buffer);
SIM_EXPORT int32_t hb_mem_flush_buf_with_vaddr(uint64_t address, uint64_t size);
SIM_EXPORT int32_t hb_mem_invalidate_buf_with_vaddr(uint64_t address, uint64_t size);
SIM_EXPORT int32_t hb_mem_free_buf(int32_t fd);
SIM_EXPORT int32_t hb_mem_free_buf_with_vaddr(uint64_t address);
}

namespace sim
{
// Describes a buffer as the two planes of an NV12 picture.
inline GraphicBuffer describe_nv12(const IonBuffer &buffer, int32_t width, int32_t height)
{
    const uint64_t luma = static_cast<uint64_t>(width) * height;
    GraphicBuffer picture{};
    picture.fd[0] = picture.share_id[0] = buffer.fd;
    picture.planes = 2;
    picture.format = HBMEM_NV12;
    picture.width = picture.stride = width;
    picture.height = picture.rows = height;
    picture.is_contiguous = 1;
    for (int plane = 0; plane < picture.planes; plane++) {
        picture.size[plane] = luma >> plane;
        picture.address[plane] = buffer.address + plane * luma;
        picture.physical[plane] = buffer.physical + plane * luma;
    }
    return picture;
}
} // namespace sim
