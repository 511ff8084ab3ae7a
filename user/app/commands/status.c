#include "app/commands/ask.h"
#include "app/commands/command.h"
#include "app/service/control.h"

static int run(int argc, char **argv)
{
    static const struct question question = {
        .command = "status",
        .help = "Shows what the running service has seen, what it has written and what it costs.",
        .request = REQUEST_STATUS,
        .json_request = REQUEST_STATUS_JSON,
    };

    return ask_service(&question, argc, argv);
}

COMMAND("status", "show what the running service has seen, and what it costs", run);
