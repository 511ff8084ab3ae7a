#include "drm.h"

#include "../board/clock.h"

int drmModeAtomicCommit(int, void *request, uint32_t, void *)
{
    sim::sleep_for(500 * sim::MICROSECOND);
    return request ? 0 : -EINVAL;
}
