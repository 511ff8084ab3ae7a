/* The command line of `flame`. */
#pragma once

#include "analysis/profile/sampler.h"
#include "app/commands/watch.h"
#include "app/service/settings.h"

struct flame_options {
    struct watch watch;
    struct sampler_options sampler;
    enum phase during; /* PHASE_COUNT: always */
    struct limit slow;
    const char *input;            /* a saved profile; NULL: sample now */
    const char *output, *archive; /* either may be NULL */
    ARRAY(const char *) debug_folders;
    bool help_shown;
    char dated_name[40];
};

/* Returns EXIT_DONE, or says what is wrong and returns EXIT_USAGE. */
int flame_options_parse(struct flame_options *options, int argc, char **argv);
void flame_options_clear(struct flame_options *options);
