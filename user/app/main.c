#include <signal.h>
#include <stdio.h>

#include "app/commands/command.h"
#include "lib/base/log.h"

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

int main(int argc, char **argv)
{
    command_function *command = argc > 1 ? command_find(argv[1]) : NULL;

    /* Failed writes are reported. Unlike SIG_IGN, a handler does not pass to programs that we start. */
    signal(SIGPIPE, do_nothing);
    signal(SIGXFSZ, do_nothing);

    int status = command ? command(argc - 1, argv + 1) : capture_command(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_DONE) {
        say("cannot write standard output: %m.");
        status = EXIT_FAILED;
    }
    return status;
}
