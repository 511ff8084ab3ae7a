/* Joins the configuration file and the command line, which wins. */
#pragma once

#include "app/commands/capture_options.h"

/* Each returns NULL, or what is wrong, for the caller to free. */

/* Once the command line is read: sets `service`, and the capture options that only the file gives. */
char *capture_config_load(struct capture_request *request);
/* Sets `settings` from the file as it is now, even on failure. The capture itself goes on as it is. */
char *capture_config_reread(const struct capture_request *request, struct settings *settings);
