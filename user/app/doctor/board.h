/* The machine and its BPU. */
#pragma once

#include "app/doctor/sheet.h"
#include "capture/board/gauges.h"

/* Returns X3, X5 or other, since the advice for S100 is the general one. */
enum board_kind examine_board(struct sheet *sheet);

/* Reads the driver's list of a core's last FCs. `text` is empty if there is none, or if it is not safe. */
void read_fc_time(char *text, size_t size, int core);
bool fc_time_is_safe(void);
