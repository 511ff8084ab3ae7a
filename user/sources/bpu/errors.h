/* The runtimes' status codes. */
#pragma once

#include "lib/base/common.h"

/* NULL for 0. */
const char *error_name(int32_t status);
bool error_is_timeout(int32_t status);
/* The call was wrong, which says nothing of any task. */
bool error_is_misuse(int32_t status);
