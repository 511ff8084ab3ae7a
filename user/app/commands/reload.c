#include "app/commands/ask.h"
#include "app/commands/command.h"
#include "app/service/control.h"

static int run(int argc, char **argv)
{
    static const struct question question = {
        .command = "reload",
        .help = "Has the running service read its configuration again, with no gap in the capture.\n"
                "If the file is bad, this says why and fails, and the old one stays in force.",
        .request = REQUEST_RELOAD,
    };

    return ask_service(&question, argc, argv);
}

COMMAND("reload", "have the running service read its configuration again", run);
