/* Something that can go on failing for months is said once, and once more when it works again. */
#pragma once

#include "lib/base/common.h"

/* Zero all but `what` to begin. */
struct trouble {
    const char *what; /* as in "traces" */
    int error;        /* negative; 0 while all is well */
    uint64_t failures;
    char text[1400];
};

/* Takes the result of each attempt to write to `path`, and returns it. */
int trouble_note(struct trouble *trouble, int error, const char *path);
/* Whether the error is of a full or read-only disk, which may get well with no change of the settings. */
bool trouble_may_pass(int error);
const char *trouble_cause(int error);

void say_folder_was_deleted(const char *path);
