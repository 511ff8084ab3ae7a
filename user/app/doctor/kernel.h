/* What the kernel offers, found by trying where we have the rights to. */
#pragma once

#include "app/doctor/board.h"
#include "capture/options.h"

/* Returns the back end that `auto` takes with our rights, or BACKEND_AUTO if only root can try uprobes. */
enum backend_kind examine_kernel(struct sheet *sheet, enum board_kind board);
