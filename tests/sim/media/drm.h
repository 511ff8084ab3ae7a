// libdrm: the display of X5.
#pragma once

#include "../runtime/api.h"

extern "C" SIM_EXPORT int drmModeAtomicCommit(int fd, void *request, uint32_t flags, void *user);
