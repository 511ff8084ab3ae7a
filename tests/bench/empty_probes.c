/* Attaches the tracer's probes to a process, or with --all to all, and never switches them on: what the traps
 * alone cost. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/session.h"

int main(int argc, char **argv)
{
    bool all = argc == 2 && strcmp(argv[1], "--all") == 0;
    pid_t pid = argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
    struct capture_options options = {
        .pids = {&pid, !all, 1}, .all = all, .backend = BACKEND_RINGBUF, .thread_states = THREAD_STATES_OFF};

    if ((!pid && !all) || !session_open(&options))
        return EXIT_FAILURE;
    fputs("attached\n", stderr);
    return pause();
}
