#include "app/commands/ask.h"
#include "app/commands/command.h"
#include "app/service/control.h"

static int run(int argc, char **argv)
{
    static const struct question question = {
        .command = "dump",
        .help = "Has the running service write its last seconds as a trace, and prints the name\n"
                "of the file once that is complete.",
        .request = REQUEST_DUMP,
    };

    return ask_service(&question, argc, argv);
}

COMMAND("dump", "have the running service write its last seconds", run);
