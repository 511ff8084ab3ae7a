/* The files that a profile can be written as. */
#pragma once

#include "analysis/profile/profile.h"
#include "lib/base/json_writer.h"
#include "lib/base/output.h"

#define PROFILE_SUFFIXES ".svg, .folded, .pb.gz (pprof) or .txt (hot functions)"

typedef void profile_writer(struct profile *profile, struct output *output);

/* By the name's suffix; "-" gets folded stacks. NULL if there is no such format. */
profile_writer *profile_writer_for(const char *path);

/* A flame graph as one <svg> element, for a file or for HTML. Its script only adds zooming and searching. */
void svg_write(struct profile *profile, struct output *output);
/* pprof's profile.proto, uncompressed; pprof reads it with or without gzip. */
void pprof_write(struct profile *profile, struct output *output);

/* Folded stacks are lines of "caller;callee WEIGHT". The weight is samples, or microseconds off the CPU. */
void folded_write(struct profile *profile, struct output *output);
/* The profile's `off_cpu` tells what the weights are. Says why it fails. */
bool folded_read(struct profile *profile, const char *path);
/* Parses one stack without its weight. */
const struct stack *folded_to_stack(const char *text);

/* The table of hot functions: the time that each spent in its own code, and who called it. */
struct function_table_options {
    size_t rows;
    size_t callers; /* for each function, at most */
};

void functions_print(struct profile *profile, const struct function_table_options *options, FILE *to);
/* Adds members to an open object. */
void functions_add_json(struct profile *profile, const struct function_table_options *options,
                        struct json_writer *json);
