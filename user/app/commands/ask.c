#include "app/commands/ask.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "app/commands/command.h"
#include "app/service/control.h"
#include "app/service/settings.h"

static int print_help(const struct question *question)
{
    printf("Usage: sudo bputraced %s%s [--socket PATH]\n%s\n\n", question->command,
           question->json_request ? " [--json]" : "", question->help);
    if (question->json_request)
        puts("  --json         print one JSON object");
    puts("  --socket PATH  the service's socket (" DEFAULT_SOCKET ")");
    return EXIT_DONE;
}

int ask_service(const struct question *question, int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"socket", required_argument, NULL, 's'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    const char *path = DEFAULT_SOCKET, *request = question->request;

    for (int option;
         (option = getopt_long(argc, argv, ":h", options + !question->json_request, NULL)) != -1;) {
        if (option == 'j')
            request = question->json_request;
        else if (option == 's')
            path = optarg;
        else
            return option == 'h' ? print_help(question) : option_error(question->command, option, argv);
    }
    if (optind < argc)
        return usage_error(question->command, "%s takes no argument, such as %s.", question->command,
                           argv[optind]);

    char *answer = control_ask(path, request);
    if (!answer)
        return EXIT_FAILED;
    fputs(answer, stdout);
    free(answer);
    return EXIT_DONE;
}
