#include "lib/base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static bool live_line_shown, is_muted;

/* One write, so that the line stays whole beside the traced program's output. */
static void print_message(const char *format, va_list arguments)
{
    int saved_errno = errno;
    char message[4096];

    vsnprintf(message, sizeof(message), format, arguments);
    live_line_clear();
    fprintf(stderr, "bputraced: %s\n", message);
    errno = saved_errno;
}

void say(const char *format, ...)
{
    va_list arguments;

    if (is_muted && !getenv("BPUTRACED_DEBUG"))
        return;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
}

void say_debug(const char *format, ...)
{
    va_list arguments;

    if (!getenv("BPUTRACED_DEBUG"))
        return;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
}

void say_mute(bool muted)
{
    is_muted = muted;
}

void live_line_show(const char *format, ...)
{
    struct winsize window;
    va_list arguments;
    char line[256];

    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0)
        return;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    /* A line that wraps could not be erased. */
    fprintf(stderr, ERASE_LINE "%.*s", window.ws_col ? window.ws_col - 1 : 79, line);
    live_line_shown = true;
}

void live_line_clear(void)
{
    if (live_line_shown)
        fputs(ERASE_LINE, stderr);
    live_line_shown = false;
}
