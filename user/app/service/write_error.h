/* Writes can fail for months. We report that once, and once more when they work again. */
#pragma once

#include "lib/base/common.h"

/* To initialise it, set `what` and zero the rest. */
struct write_error {
    const char *what; /* as in "traces" */
    int code;         /* a negative errno; 0 if the last write worked */
    uint64_t failures;
    char text[1400];
};

/* Takes the result of each attempt to write to `path`, and returns it. */
int write_error_note(struct write_error *last, int error, const char *path);
/* True for a full or read-only disk, which can recover with no change of the settings. */
bool write_error_may_pass(int error);
const char *write_error_cause(int error);

void say_folder_was_deleted(const char *path);
