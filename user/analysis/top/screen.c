#include "analysis/top/screen.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define HOME "\033[H"
#define ERASE_REST_OF_LINE "\033[K"
#define ERASE_REST_OF_SCREEN "\033[J"

void screen_open(struct screen *screen, bool plain)
{
    const char *type = getenv("TERM");

    *screen = (struct screen){.keyboard = -1};
    screen->redraws = !plain && isatty(STDOUT_FILENO) && !(type && strcmp(type, "dumb") == 0);
    /* A job in the background would be stopped for touching the terminal. */
    if (!screen->redraws || tcgetpgrp(STDIN_FILENO) != getpgrp() ||
        tcgetattr(STDIN_FILENO, &screen->saved) != 0)
        return;

    struct termios single_keys = screen->saved;
    single_keys.c_lflag &= ~(ICANON | ECHO);
    single_keys.c_cc[VMIN] = 1;
    if (tcsetattr(STDIN_FILENO, TCSANOW, &single_keys) == 0)
        screen->keyboard = STDIN_FILENO;
}

static void redraw(const char *text)
{
    struct winsize window;
    size_t rows = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row ? window.ws_row : SIZE_MAX;

    fputs(HOME, stdout);
    for (const char *end; --rows > 0 && (end = strchr(text, '\n')); text = end + 1)
        printf(ERASE_REST_OF_LINE "%.*s\n", (int)(end - text), text);
    fputs(ERASE_REST_OF_SCREEN, stdout);
}

bool screen_show(struct screen *screen, const char *text)
{
    /* An empty line separates refreshes that have several lines. */
    bool apart = screen->refreshes++ > 0 && strchr(text, '\n') != strrchr(text, '\n');

    if (screen->redraws)
        redraw(text);
    else
        printf("%s%s", apart ? "\n" : "", text);
    return fflush(stdout) == 0;
}

bool screen_quit_pressed(struct screen *screen)
{
    char key;

    return read(screen->keyboard, &key, 1) != 1 || key == 'q';
}

void screen_close(struct screen *screen)
{
    if (screen->keyboard >= 0)
        tcsetattr(screen->keyboard, TCSANOW, &screen->saved);
}
