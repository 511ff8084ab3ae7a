/* The commands that send one request to the running service, and print its answer. */
#include <stdio.h>
#include <stdlib.h>

#include "app/commands/command.h"
#include "app/service/control.h"
#include "app/service/settings.h"

struct client_options {
    const char *socket;
    bool json;
};

#define FIELD(type, member) &(type), offsetof(struct client_options, member)

static const struct option_spec options[] = {
    {0, "json", NULL, FIELD(switch_value, json), "print one JSON object"},
    {0, "socket", "PATH", FIELD(text_value, socket), "the service's socket (default: " DEFAULT_SOCKET ")"},
    {0},
};

/* Without a `json_request`, the command has no --json. */
static int send_request(int argc, char **argv, const char *request, const char *json_request,
                        const char *usage)
{
    struct client_options chosen = {.socket = DEFAULT_SOCKET};
    struct syntax syntax = {argv[0], usage, .groups = {{"Options", options + !json_request, &chosen}}};
    int status = options_parse(&syntax, argc, argv);

    if (status != GO_ON)
        return status;
    if (optind < argc)
        return usage_error(argv[0], "%s takes only options, not %s.", argv[0], argv[optind]);

    char *answer = control_ask(chosen.socket, chosen.json ? json_request : request);
    if (!answer)
        return EXIT_FAILED;
    fputs(answer, stdout);
    free(answer);
    return EXIT_DONE;
}

int status_command(int argc, char **argv)
{
    return send_request(argc, argv, REQUEST_STATUS, REQUEST_STATUS_JSON,
                        "Usage: sudo bputraced status [OPTION...]\n"
                        "Shows what the running service has seen and written, and how much CPU time and\n"
                        "memory it uses.");
}

int dump_command(int argc, char **argv)
{
    return send_request(argc, argv, REQUEST_DUMP, NULL,
                        "Usage: sudo bputraced dump [OPTION...]\n"
                        "Makes the running service save its last seconds as a trace. Prints the name of\n"
                        "the file when it is complete.");
}

int reload_command(int argc, char **argv)
{
    return send_request(argc, argv, REQUEST_RELOAD, NULL,
                        "Usage: sudo bputraced reload [OPTION...]\n"
                        "Makes the running service read its configuration again. Tracing does not stop.\n"
                        "If the file has an error, you see it here, and the old settings stay.");
}
