/* Messages for the user, on standard error. Pass users' text through PRINTABLE(). */
#pragma once

#include "lib/base/common.h"

/* Prints "bputraced: ", the message and a line end. */
void say(const char *format, ...) PRINTF_LIKE(1);
/* The same, only with BPUTRACED_DEBUG set. */
void say_debug(const char *format, ...) PRINTF_LIKE(1);
/* While muted, say() is like say_debug(): for an attempt whose failure does not matter. */
void say_mute(bool muted);

/* A line that rewrites itself and gives way to messages; nothing unless standard error is a terminal. */
void live_line_show(const char *format, ...) PRINTF_LIKE(1);
void live_line_clear(void);
