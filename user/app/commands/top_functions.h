/* `top --functions`, which samples as `flame` does and shares only the screen with the rest of `top`. */
#pragma once

#include "lib/base/common.h"

bool top_functions_is_asked(int argc, char **argv);
int top_functions_run(int argc, char **argv);
