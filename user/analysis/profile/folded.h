/* Folded stacks: "caller;callee WEIGHT", a line a stack. The weight is samples, or microseconds off the CPU.
 */
#pragma once

#include "analysis/profile/profile.h"
#include "lib/base/output.h"

void folded_write(struct profile *profile, struct output *output);
/* The profile's `off_cpu` tells what the weights are. Says why it fails. */
bool folded_read(struct profile *profile, const char *path);

/* One stack without its weight. Free the result. */
char *folded_from_stack(const struct stack *stack);
const struct stack *folded_to_stack(const char *text);
