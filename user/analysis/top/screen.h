/* Standard output as a screen that is redrawn, or, if it is no terminal, as plain lines. */
#pragma once

#include <termios.h>

#include "lib/base/common.h"

struct screen {
    bool redraws;
    int keyboard; /* for poll(); -1 if there is none */
    struct termios saved;
    uint64_t refreshes;
};

void screen_open(struct screen *screen, bool plain);
/* Whole lines. A terminal gets as many as fit. False if they cannot be written. */
bool screen_show(struct screen *screen, const char *text);
/* Call it when the keyboard is readable. */
bool screen_quit_pressed(struct screen *screen);
void screen_close(struct screen *screen);
