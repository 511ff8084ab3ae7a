/* The hot functions of a profile: where the time was spent itself, and who called. */
#pragma once

#include "analysis/profile/profile.h"
#include "lib/base/json_writer.h"

struct function_table_options {
    size_t rows;
    size_t callers; /* for each function, at most */
};

void functions_print(struct profile *profile, const struct function_table_options *options, FILE *to);
/* Adds members to an open object. */
void functions_add_json(struct profile *profile, const struct function_table_options *options,
                        struct json_writer *json);
