/* Signals as something to wait for, so that no handler runs in the middle of a write. */
#pragma once

#include <signal.h>

#include "lib/base/common.h"

struct caught_signal {
    int number;
    bool from_terminal; /* so our whole process group got it */
};

/* From now on INT, TERM, HUP, QUIT, USR1, USR2 and CHLD wait to be taken. The result is for poll(). */
int signals_catch(void);
bool signals_take(int fd, struct caught_signal *caught);
/* For a child, before exec: as they were when we started, except that SIGINT always works. */
void signals_restore(void);

static inline bool signal_means_stop(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}
