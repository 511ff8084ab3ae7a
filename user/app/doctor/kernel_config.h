/* The options that the running kernel was built with. */
#pragma once

#include "lib/base/common.h"

/* The text of /proc/config.gz or of the copy in /boot; NULL if there is neither. Free the result. */
char *kernel_config_read(void);
/* `option` is as in "CONFIG_FTRACE". */
bool kernel_config_has(const char *config, const char *option);
