/* What systemd wants to hear from a unit of Type=notify; see sd_notify(3). Without systemd, nothing is sent.
 */
#pragma once

#include "lib/base/common.h"

void notify_send(const char *message);
/* How often to send "WATCHDOG=1"; 0 if it is not wanted. */
uint64_t notify_watchdog_period_ns(void);
