#include "hbmem.h"

static int32_t check_range(uint64_t address, uint64_t size)
{
    const sim::IonBuffer buffer = sim::ion_find_address(address);
    return buffer.address && size <= buffer.size ? 0 : HBMEM_INVALID_ARGUMENT;
}

int32_t hb_mem_alloc_com_buf(uint64_t size, int64_t flags, CommonBuffer *buffer)
{
    const sim::IonBuffer ion = sim::ion_allocate(size);
    if (!ion.address)
        return HBMEM_NO_MEMORY;
    *buffer = {ion.fd, ion.fd, flags, size, ion.address, ion.physical, 0};
    return 0;
}

int32_t hb_mem_alloc_graph_buf(int32_t width, int32_t height, int32_t format, int64_t flags, int32_t, int32_t,
                               GraphicBuffer *buffer)
{
    if (format != HBMEM_NV12)
        return HBMEM_INVALID_ARGUMENT;
    const sim::IonBuffer ion = sim::ion_allocate(width * height * 3 / 2);
    if (!ion.address)
        return HBMEM_NO_MEMORY;
    *buffer = sim::describe_nv12(ion, width, height);
    buffer->flags = flags;
    return 0;
}

int32_t hb_mem_flush_buf_with_vaddr(uint64_t address, uint64_t size)
{
    return check_range(address, size);
}

int32_t hb_mem_invalidate_buf_with_vaddr(uint64_t address, uint64_t size)
{
    return check_range(address, size);
}

int32_t hb_mem_free_buf(int32_t fd)
{
    return sim::ion_free(sim::ion_find_fd(fd)) ? 0 : HBMEM_INVALID_ARGUMENT;
}

int32_t hb_mem_free_buf_with_vaddr(uint64_t address)
{
    return hb_mem_free_buf(sim::ion_find_address(address).fd);
}
