/* The sections of the doctor's checklist. */
#pragma once

#include "app/doctor/checklist.h"
#include "app/doctor/inventory.h"
#include "capture/board/sensors.h"
#include "capture/options.h"
#include "lib/base/output.h"

/* Returns X3, X5 or other, since the advice for S100 is the general one. */
enum board_kind examine_board(struct checklist *list);
/* Returns the back end that `auto` takes with our rights, or BACKEND_AUTO if only root can try uprobes. */
enum backend_kind examine_kernel(struct checklist *list, enum board_kind board);
void examine_rights(struct checklist *list);
/* With `every_probe`, each probed instruction gets a line. */
void examine_runtimes(struct checklist *list, const runtime_array *runtimes, bool every_probe);
struct decoder;
/* Describes the cameras that the decoder knows. Returns their latest structs as text, or NULL. Free it. */
char *examine_cameras(struct checklist *list, struct decoder *decoder);
/* Captures the processes of `options`, adds what that showed to the checklist, and writes the archive. */
void bundle_write(struct output *output, struct checklist *list, const struct capture_options *options);

/* Reads the driver's list of a core's last FCs. `text` is empty if there is none, or if it is not safe. */
void read_fc_time(char *text, size_t size, int core);
bool fc_time_is_safe(void);
/* The text of /proc/config.gz or of the copy in /boot; NULL if there is neither. Free the result. */
char *kernel_config_read(void);
