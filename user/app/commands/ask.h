/* What the commands that talk to the running service have in common. */
#pragma once

struct question {
    const char *command, *help;
    const char *request, *json_request; /* the second may be NULL */
};

/* Prints the answer, and returns the exit status. */
int ask_service(const struct question *question, int argc, char **argv);
